// Spends its time in memcmp, under std::map<std::string>, with text where a frame pointer would be.
#include <map>
#include <string>

#include "spin.h"

FRAME int count_words(std::map<std::string, int> &counts, const std::string &prefix)
{
	int total = 0;
	for (int i = 0; i < 2000; i++)
		total += ++counts[prefix + std::to_string(i)];
	return total;
}

int main(int argc, char **argv)
{
	std::map<std::string, int> counts;
	FOR_SECONDS(number_argument(argc, argv, 1, 0.3))
	count_words(counts, std::string(2000, 'x'));
	return 0;
}
