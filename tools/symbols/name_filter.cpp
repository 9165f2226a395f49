#include "tools/symbols/name_filter.h"

#include <regex>

#include "support/error.h"

namespace ingot::symbols {
namespace {

// libstdc++'s fast matcher recurses for each character, and the name of a template can be long enough to exhaust the
// stack. Its other matcher is slow and does not.
constexpr std::size_t kLongName = 1000;
#ifdef __GLIBCXX__
constexpr auto kWithoutRecursion = std::regex_constants::__polynomial;
#else
constexpr auto kWithoutRecursion = std::regex::ECMAScript;
#endif

}  // namespace

NameFilter name_filter(const std::string& pattern) {
    try {
        const auto syntax = std::regex::ECMAScript | std::regex::nosubs;
        return [fast = std::regex(pattern, syntax),
                careful = std::regex(pattern, syntax | kWithoutRecursion)](const std::string& name) {
            return std::regex_search(name, name.size() < kLongName ? fast : careful);
        };
    } catch (const std::regex_error&) {
        fail<UsageError>("{} is not a regular expression; write .* for any text, and \\ before a literal ( [ * + or ?",
                         in_quotes(pattern));
    }
}

}  // namespace ingot::symbols
