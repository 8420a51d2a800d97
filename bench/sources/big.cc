// Template-heavy C++ that takes a compiler a few seconds.
#include <algorithm>
#include <functional>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <variant>

template <int N> struct Record {
	std::variant<int, double, std::string> value;
	std::vector<std::string> tags;
	bool operator<(const Record &other) const
	{
		return std::tie(value, tags) < std::tie(other.value, other.tags);
	}
};

template <int N> std::string summarise(const std::string &text)
{
	std::regex word("[a-z]+");
	std::unordered_map<std::string, std::vector<Record<N>>> index;
	std::mt19937 random(N);
	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		index[at->str()].push_back({ static_cast<int>(random()), { at->str() } });

	std::map<Record<N>, std::function<size_t()>> sizes;
	for (auto &entry : index) {
		std::stable_sort(entry.second.begin(), entry.second.end());
		sizes[entry.second.front()] = [&entry] { return entry.second.size(); };
	}
	std::ostringstream out;
	for (auto &entry : sizes)
		std::visit([&](const auto &value) { out << value << std::async(entry.second).get(); },
			   entry.first.value);
	if constexpr (N > 0)
		out << summarise<N - 1>(text);
	return out.str();
}

std::string run(const std::string &text)
{
	return summarise<3>(text);
}

#ifdef WITH_MAIN
// Runs for as many seconds as its argument says.
int main(int, char **argv)
{
	std::string text;
	for (int i = 0; i < 20000; i++)
		text += { static_cast<char>('a' + i % 7), static_cast<char>('a' + i % 3), ' ' };
	auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(argv[1]));
	while (std::chrono::steady_clock::now() < end)
		run(text);
}
#endif
