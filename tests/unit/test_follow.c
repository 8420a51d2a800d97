/* The model of the processor runs in step with a real one, and whatever it claims to know must agree. */
#include <elf.h>
#include <regex.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <zstd.h>

#include "follow/x86.h"

#include <cmocka.h>

#ifdef __x86_64__

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	static const uint64_t edges[] = { 0, 1, UINT64_MAX, 0x80, 0x8000, 0x7fffffff, 0x80000000, 1ULL << 63 };
	return *state >> 62 ? (*state ^ *state >> 29) >> (*state >> 40 & 31) : edges[*state >> 50 & 7];
}

/* clang-format off */
#define SIZES(op) op " %%bl, %%al;" op " %%ch, %%dh;" op " %%cx, %%dx;" op " %%ebx, %%ecx;" op " %%rdx, %%rbx;" \
	op "b $-3, %4;" op "l $-70000, %4;" op " %4, %%rax;" op " $-2, %%rdx;"
#define ONE(op) op " %%al;" op " %%bx;" op " %%edx;" op "q %4;"
#define SHIFTS(op) ONE(op) op " %%cl, %%al;" op " %%cl, %%bx;" op " %%cl, %%edx;" op "q %%cl, %4;" op " $7, %%rax;"
#define WIDE(op) op " %%bx, %%ax;" op " %%ecx, %%ebx;" op " %%rdx, %%rcx;"
#define IF(code) "cmp %%ecx, %%ebx; set" code " %%al; cmov" code " %%edx, %%ecx; j" code " 1f; inc %%rbx; 1:"
#define TRY(text) \
	do { \
		uint64_t a = next_random(&state), b = next_random(&state), c = next_random(&state); \
		uint64_t d = next_random(&state), memory = next_random(&state); \
		__asm__ volatile(text "; mov %4, %%rax" : "+a"(a), "+b"(b), "+c"(c), "+d"(d), "+m"(memory) \
				 : : "cc", "xmm0", "xmm1"); \
	} while (0)

__attribute__((no_sanitize("address", "undefined"))) static void odd_instructions(void)
{
	for (uint64_t state = 1, round = 0; round < 30; round++) {
		TRY(SIZES("add") SIZES("adc")); TRY(SIZES("sub") SIZES("sbb") "sbb %%eax, %%eax"); TRY(SIZES("cmp"));
		TRY(SIZES("xor") SIZES("or")); TRY(SIZES("and")); TRY(SIZES("test")); TRY(SIZES("mov"));
		TRY(ONE("inc") ONE("neg") ONE("dec") ONE("not")); TRY(ONE("mul")); TRY(ONE("imul"));
		TRY(SHIFTS("shl")); TRY(SHIFTS("shr")); TRY(SHIFTS("sar")); TRY(SHIFTS("rol") SHIFTS("ror"));
		TRY(WIDE("imul") "imul $-9, %%ebx, %%eax"); TRY(WIDE("bt") WIDE("bts") WIDE("btr") WIDE("btc"));
		TRY(WIDE("bsf")); TRY(WIDE("bsr")); TRY(WIDE("popcnt")); TRY(WIDE("xchg") WIDE("xadd"));
		TRY(WIDE("cmpxchg") "lock cmpxchg %%ebx, %4; lock xadd %%rcx, %4; xchg %%edx, %4");
		TRY("movsbl %%al, %%ecx; movzwl %%bx, %%edx; movslq %4, %%rbx; cwtl; cltq; bswap %%ebx; bswap %%rcx");
		TRY("or $2, %%ecx; and $-2, %%ecx; cltd; idiv %%ecx; cqto; idiv %%rcx; xor %%edx, %%edx; div %%rcx");
		TRY(IF("o") IF("b") IF("e") IF("be") IF("s") IF("p") IF("l") IF("le") IF("g") IF("ae"));
		TRY("movq %%rax, %%xmm0; movq %%rbx, %%xmm1; ucomisd %%xmm1, %%xmm0; comiss %%xmm0, %%xmm1;"
		    "punpcklqdq %%xmm1, %%xmm0; movss %%xmm1, %%xmm0; movq %%xmm0, %%rcx; movd %%xmm1, %%edx;"
		    "movsd %%xmm1, %4; addsd %%xmm1, %%xmm0; movq %%xmm0, %%rbx; pxor %%xmm1, %%xmm1; movd %%xmm1, %4");
		TRY("movq %%rax, %%xmm0; movhps %4, %%xmm0; pshufd $0x93, %%xmm0, %%xmm1; shufpd $1, %%xmm0, %%xmm1;"
		    "movq %%xmm1, %%rbx; paddq %%xmm0, %%xmm1; movhps %%xmm1, %4; punpckhqdq %%xmm1, %%xmm0;"
		    "movq %%xmm0, %%rcx; movhlps %%xmm0, %%xmm1; movq %%xmm1, %%rdx");
		if (__builtin_cpu_supports("bmi2"))
			TRY("shlx %%ecx, %%eax, %%edx; sarx %%rcx, %%rbx, %%rax; rorx $5, %%ebx, %%edx; blsr %%eax, %%ebx;"
			    "andn %%rax, %%rdx, %%rbx; bzhi %%ecx, %%edx, %%eax; blsmsk %%rbx, %%rdx;"
			    WIDE("tzcnt") WIDE("lzcnt"));
	}
}

#define REALS(to_real, op, truncate) "cvtsi2" to_real " %%rax, %%xmm0; cvtsi2" to_real " %%ebx, %%xmm1;" \
	op to_real " %%xmm1, %%xmm0; movq %%xmm0, %%rcx; " truncate " %%xmm0, %%edx;" op to_real " %4, %%xmm1;" \
	truncate " %%xmm1, %%rbx; movq %%xmm1, %4;"
#define BOTH(op) TRY("sar %%cl, %%rax; sar $20, %%ebx;" REALS("sd", op, "cvttsd2si")); \
	TRY("sar $40, %%rax; sar %%cl, %%ebx;" REALS("ss", op, "cvttss2si"))

/* Under each way of rounding, and with tiny numbers taken as they are or as zero. */
__attribute__((no_sanitize("address", "undefined"))) static void real_arithmetic(void)
{
	for (uint64_t state = 5, round = 0; round < 64; round++) {
		__builtin_ia32_ldmxcsr((unsigned)(0x1f80 | (round & 3) << 13 | (round & 4 ? 0x8040 : 0)));
		BOTH("add"); BOTH("sub"); BOTH("mul"); BOTH("div"); BOTH("min"); BOTH("max");
		TRY("cvtsi2sdl %4, %%xmm0; subsd %%xmm0, %%xmm0; movq %%xmm0, %%rax; cvtsi2ssq %4, %%xmm1;"
		    "cvtss2sd %%xmm1, %%xmm0; movq %%xmm0, %%rbx; cvtsd2ss %4, %%xmm1; movd %%xmm1, %%ecx;"
		    "cvttsd2si %4, %%rdx; cvttss2si %4, %%eax; andpd %%xmm0, %%xmm1; orps %%xmm0, %%xmm1; movq %%xmm1, %4");
		if (__builtin_cpu_supports("avx"))
			TRY("vmovq %%rdx, %%xmm1; vcvtsi2sd %%eax, %%xmm1, %%xmm0; vmulsd %%xmm0, %%xmm0, %%xmm1;"
			    "vsubsd %%xmm0, %%xmm1, %%xmm1; vcvttsd2si %%xmm1, %%rcx; vmovhps %%xmm1, %4");
	}
}
/* clang-format on */

static int by_text(const void *a, const void *b)
{
	return strverscmp(a, b);
}

static void library_code(void)
{
	static char words[12][40], packed[1024];
	uint64_t state = 2;
	for (size_t i = 0; i < SKID_COUNT(words); i++)
		snprintf(words[i], sizeof(*words), "%lx-%g", next_random(&state),
			 strtod("1.25e7", NULL) / (double)(i + 1));
	qsort(words, SKID_COUNT(words), sizeof(*words), by_text);
	ZSTD_compress(packed, sizeof(packed), words, sizeof(words), 1);
	regex_t pattern;
	if (!regcomp(&pattern, "(a|[0-7])+-", REG_EXTENDED))
		_exit(regexec(&pattern, words[5], 0, NULL, 0));
}

static void string_functions(void)
{
	static char a[700], b[700];
	uint64_t state = 3;
	static volatile size_t sum;
	for (volatile size_t round = 0; round < 150; round++) {
		size_t size = next_random(&state) % (round % 2 ? 40 : 600) + 1;
		char *text = a + round % 64;
		memset(text, 'a' + (int)round % 20, size);
		text[size] = 0;
		memmove(b, text, size + 1);
		b[next_random(&state) % size] ^= (char)(round & 0x21);
		sum += strlen(text) + strnlen(b, round) + memcmp(text, b, size) + strcmp(text, b) +
		       strncmp(b, text, round);
		sum += !strchr(b, 'C') + !memchr(b, 'D', size) + !strrchr(b, 'e') + strcasecmp(text, b);
	}
	_exit(!sum);
}

static void expect(bool agrees, const char *what, const struct skid_x86_instruction *instruction)
{
	for (unsigned i = 0; !agrees && i < instruction->size; i++)
		print_error("%02x ", instruction->bytes[i]);
	if (!agrees)
		fail_msg("after that instruction, the model is wrong about %s", what);
}

static void run_in_step(void (*work)(void), unsigned memory_span, unsigned least_percent)
{
	pid_t child = fork();
	if (!child) {
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0) && !raise(SIGSTOP))
			work();
		_exit(0);
	}
	int status;
	waitpid(child, &status, 0);
	if (!WIFSTOPPED(status))
		skip(); /* Tracing is forbidden here. */
	ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
	SKID_AUTO(skid_disassembler) struct skid_disassembler *disassembler = NULL;
	assert_null(skid_disassembler_new_detailed(EM_X86_64, &disassembler));
	SKID_AUTO(skid_heap) struct skid_memory_view *view = calloc(1, sizeof(*view));
	struct skid_x86 cpu = { 0 };
	struct skid_x86_instruction instruction = { 0 };
	unsigned steps = 0, checked = 0, age = 0;
	for (struct user_regs_struct r; steps < 150000 && !ptrace(PTRACE_GETREGS, child, 0, &r); steps++) {
		const uint64_t real[] = { r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
					  r.r8,	 r.r9,	r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };
		/* The processor stops after each round of a string instruction. */
		if (r.rip != instruction.address) {
			if (age) {
				expect(cpu.ip == r.rip, "the next address", &instruction);
				expect(!((cpu.flags ^ r.eflags) & cpu.known_flags & 0x8c5), "flags", &instruction);
				for (size_t i = 0; i < SKID_COUNT(real); i++)
					expect(!((cpu.regs[i] ^ real[i]) & ~cpu.unknown_bits[i]), "a register",
					       &instruction);
				checked++;
			}
			if (age % memory_span == 0) {
				skid_x86_start(&cpu, view, real, r.rip, r.eflags);
				skid_view_reset(view, child);
			}
			uint8_t code[SKID_X86_LONGEST];
			assert_true(skid_view_peek(view, r.rip, code, sizeof(code)));
			skid_x86_decode(disassembler, (struct skid_bytes){ code, sizeof(code) }, r.rip, &instruction);
			age = skid_x86_execute(&cpu, &instruction) == SKID_X86_STUCK ? 0 : age + 1;
			/* The vDSO reads a clock that the kernel changes between steps. */
			age = r.rip - getauxval(AT_SYSINFO_EHDR) < 8192 ? 0 : age;
			assert_true(!cpu.thread_pointer || cpu.thread_pointer == r.fs_base);
		} else {
			steps--;
		}
		ptrace(PTRACE_SINGLESTEP, child, 0, 0);
		waitpid(child, &status, 0);
	}
	if (WIFSTOPPED(status) && !kill(child, SIGKILL))
		waitpid(child, &status, 0);
	print_message("%u of %u instructions were modelled\n", checked, steps);
	assert_true(steps > 10000 && checked * 100 >= steps * least_percent);
}

static void agrees_on_odd_instructions(SKID_UNUSED void **state)
{
	run_in_step(odd_instructions, 40, 95);
}

static void agrees_on_real_arithmetic(SKID_UNUSED void **state)
{
	run_in_step(real_arithmetic, 40, 90);
}

static void agrees_on_library_code(SKID_UNUSED void **state)
{
	run_in_step(library_code, 2000, 90);
}

static void agrees_on_string_functions(SKID_UNUSED void **state)
{
	run_in_step(string_functions, 2000, 85);
}

/* A sample can land anywhere, so any bytes may come to be run. */
static void survives_random_code(SKID_UNUSED void **unused)
{
	static const uint8_t escapes[] = { 0x0f, 0x48, 0x62, 0x66, 0xc4, 0xc5, 0xf3, 0x67 };
	static uint64_t data[512];
	SKID_AUTO(skid_disassembler) struct skid_disassembler *disassembler = NULL;
	assert_null(skid_disassembler_new_detailed(EM_X86_64, &disassembler));
	SKID_AUTO(skid_heap) struct skid_memory_view *view = calloc(1, sizeof(*view));
	unsigned modelled = 0;
	for (uint64_t state = 4, round = 0; round < 200000; round++) {
		uint64_t regs[SKID_X86_ZERO];
		uint8_t code[SKID_X86_LONGEST];
		for (size_t i = 0; i < SKID_COUNT(regs); i++) {
			regs[i] = next_random(&state) % 2 ? (uintptr_t)&data[256] : next_random(&state);
			code[i % sizeof(code)] = i < round % 3 ? escapes[state >> 61] : (uint8_t)(state >> 56);
		}
		code[0] = round % 3 ? escapes[round / 3 % 8] : code[0];
		struct skid_x86 cpu;
		struct skid_x86_instruction instruction;
		skid_view_reset(view, getpid());
		skid_x86_start(&cpu, view, regs, 0x1000, 0);
		skid_x86_decode(disassembler, (struct skid_bytes){ code, sizeof(code) }, cpu.ip, &instruction);
		modelled += skid_x86_execute(&cpu, &instruction) != SKID_X86_STUCK;
		assert_int_equal(cpu.regs[SKID_X86_ZERO] | cpu.unknown_bits[SKID_X86_ZERO], 0);
	}
	assert_true(modelled > 20000);
	for (size_t i = 0; i < SKID_COUNT(data); i++)
		assert_int_equal(data[i], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_odd_instructions), cmocka_unit_test(agrees_on_real_arithmetic),
		cmocka_unit_test(agrees_on_library_code),     cmocka_unit_test(agrees_on_string_functions),
		cmocka_unit_test(survives_random_code),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
	puts("skipped: only x86-64 code can be followed");
	return 77;
}

#endif
