#include <gtest/gtest.h>

#include "host/numpy_files.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

using Sizes = std::vector<i64>;

TEST(SizeList, AcceptsEachSpellingAndNothingElse) {
    for (const char* text : {"2x0x7", "2X0X7", "2,0,7", " [2, 0, 7] ", "(2,0,7,)"}) {
        EXPECT_EQ(parse_sizes(text), (Sizes{2, 0, 7})) << text;
    }
    EXPECT_EQ(parse_sizes("()"), Sizes{});
    for (const char* text : {"", "x", "2x", "2,,7", "2 7", "-1", "1.5", "[2", "(2]", "n", "99999999999999999999"}) {
        EXPECT_EQ(parse_sizes(text), std::nullopt) << text;
    }
}

TEST(Arrays, ShowHalfPrecisionValues) {
    Array array(ElementType::kFloat16, {4});
    const std::string_view bits("\x00\xc1\x01\x00\xff\x7b\x00\x7c", 8);
    array.bytes.assign(bits.begin(), bits.end());
    EXPECT_EQ(array.number(0), -2.5);
    EXPECT_EQ(array.number(1), 0x1p-24);
    EXPECT_EQ(array.element_text(2), "65504");
    EXPECT_EQ(array.element_text(3), "inf");
    EXPECT_THROW(Array(ElementType::kFloat32, {i64{1} << 40, 0, i64{1} << 40}), Error);
}

/// Whether the file gives exactly these elements, or none, or is refused. Any other exception fails the test.
bool is_intact_or_refused(const std::string& file, const Array& wanted) {
    try {
        const std::vector<NamedArray> arrays = parse_npz(file);
        return arrays.empty() || (arrays[0].array.shape == wanted.shape && arrays[0].array.bytes == wanted.bytes);
    } catch (const Error&) {
        return true;
    }
}

TEST(NumpyFiles, DamageNeverGivesOtherNumbers) {
    Array array(ElementType::kInt16, {2, 3});
    array.bytes[5] = 9;
    const std::string file = format_npz({{.name = "a", .array = array}});
    ASSERT_EQ(parse_npz(file).at(0).array.bytes, array.bytes);
    for (std::size_t at = 0; at < file.size(); ++at) {
        EXPECT_THROW(parse_npz(file.substr(0, at)), Error) << at;
        for (const char byte : {'\0', '9', '\xff'}) {
            EXPECT_TRUE(is_intact_or_refused(std::string(file).replace(at, 1, 1, byte), array)) << at;
        }
    }
}

}  // namespace
}  // namespace ingot
