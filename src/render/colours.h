/* colours.h: the escape sequences that text for a terminal uses. */
#pragma once

#define SKID_BOLD "\033[1m"
#define SKID_DIM "\033[2m"
#define SKID_HOT "\033[31m"
#define SKID_PLAIN "\033[0m"
