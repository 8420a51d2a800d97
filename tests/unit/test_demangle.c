#include "symbol/symbolizer.h"
#include "unit/check.h"

static void check(const char *name, enum skid_name_style style, const char *expected)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_demangle(&out, name, style);
	assert_string_equal(skid_buf_string(&out), expected);
}

TEST(each_style_of_a_template)
{
	const char *name = "_ZNSt6vectorIiSaIiEE9push_backERKi";
	check(name, SKID_NAME_RAW, name);
	check(name, SKID_NAME_FULL, "std::vector<int, std::allocator<int> >::push_back(int const&)");
	check(name, SKID_NAME_PERF, "std::vector<int, std::allocator<int> >::push_back");
	check(name, SKID_NAME_SHORT, "std::vector::push_back");
}

TEST(short_names_keep_what_only_looks_like_noise)
{
	check("_ZlsIiEvT_S0_", SKID_NAME_SHORT, "operator<<");
	check("_ZN1AIiEptEv", SKID_NAME_SHORT, "A::operator->");
	check("_ZZ3fooiENKUliE_clEi", SKID_NAME_SHORT, "foo::{lambda#1}::operator()");
	check("_ZN12_GLOBAL__N_11fB5cxx11Ev", SKID_NAME_SHORT, "(anonymous namespace)::f");
	check("_Znwm@plt", SKID_NAME_SHORT, "operator new@plt");
	check("JS:*<anonymous> a.js:1", SKID_NAME_SHORT, "JS:*<anonymous> a.js:1");
	check("memcpy@@GLIBC_2.14", SKID_NAME_SHORT, "memcpy");
	check("memcpy@@GLIBC_2.14", SKID_NAME_PERF, "memcpy@@GLIBC_2.14");
	check("cfree@GLIBC_2.2.5", SKID_NAME_SHORT, "free");
	check("cfree@GLIBC_2.2.5", SKID_NAME_PERF, "cfree@GLIBC_2.2.5");
	check("_Znonsense", SKID_NAME_SHORT, "_Znonsense");
}

TEST(rust)
{
	check("_RINvNtC3std3mem8align_ofjE", SKID_NAME_PERF, "std::mem::align_of::<usize>");
	check("_RINvNtC3std3mem8align_ofjE", SKID_NAME_SHORT, "std::mem::align_of");
	check("_ZN42_$LT$Vec$LT$T$GT$$u20$as$u20$ops..Drop$GT$4drop17h0123456789abcdefE", SKID_NAME_SHORT,
	      "<Vec as ops::Drop>::drop");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_style_of_a_template),
		cmocka_unit_test(short_names_keep_what_only_looks_like_noise),
		cmocka_unit_test(rust),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
