// Functions whose names are hard to type. main() calls each once.
#include <string>

#define KEPT __attribute__((noipa))

// clang-format off
namespace ns {
KEPT int parse(int x) { return x + 1; }
KEPT int parse(double x) { return x > 0; }
KEPT int run(int, char *) { return 0; }
template <class T> KEPT T twice(T x) { return x + x; }
template <class T> struct Box { KEPT int open() { return 1; } };
struct Key {
	KEPT ~Key() {}
	KEPT int get() const { return 1; }
	KEPT int operator()(int) { return 2; }
	KEPT int operator<(int) { return 3; }
	KEPT int operator<<(int) { return 4; }
	KEPT std::string name() { return "a"; }
};
}
namespace { KEPT int hidden() { return 1; } }
KEPT int run() { return 5; }
// clang-format on

int main()
{
	ns::Key key;
	ns::parse(1), ns::parse(1.0), ns::twice(1), ns::twice(1.0), ns::run(1, nullptr), ns::Box<int>().open();
	key.get(), key(1), (void)(key < 1), key << 1, key.name(), hidden(), run();
}
