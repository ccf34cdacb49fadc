/* Tests of base/text.c. */
#include "base/text.h"
#include "tests/runner.h"

TEST(text_grows_by_strings_slices_and_numbers) {
  char buffer[64];
  struct text text = TEXT_IN(buffer);
  EXPECT_TEXT(buffer, "");
  text_add(&text, "a=");
  text_add_number(&text, 0);
  text_add_slice(&text, ":b=unwanted", 3);
  text_add_number(&text, UINT64_MAX);
  EXPECT_TEXT(buffer, "a=0:b=18446744073709551615");
  EXPECT(text.length == length_of(buffer));
}

TEST(text_drops_what_does_not_fit) {
  char buffer[] = "xxxxguard";
  struct text text = text_in(buffer, 4);
  text_add(&text, "abcdef");
  text_add_number(&text, 12);
  EXPECT_TEXT(buffer, "abc");
  EXPECT_TEXT(buffer + 4, "guard");
}

TEST(prefixes_and_suffixes_must_match_whole) {
  EXPECT_TEXT(after_prefix("report.7", "report"), ".7");
  EXPECT_TEXT(after_prefix("report", ""), "report");
  EXPECT(!after_prefix("rep", "report"));
  EXPECT(ends_with("a.so", ".so") && ends_with("", ""));
  EXPECT(!ends_with("so", ".so") && !ends_with("a.so.1", ".so"));
  EXPECT(same_text("ab", "ab"));
  EXPECT(!same_text("ab", "a") && !same_text("a", "ab"));
}

TEST(find_text_stays_within_its_range) {
  const char bytes[] = "ab\0abc";
  EXPECT(find_text(bytes, bytes + 6, "abc") == bytes + 3);
  EXPECT(!find_text(bytes, bytes + 5, "abc"));
  EXPECT(!find_text(NULL, NULL, "abc"));
}

TEST(base_name_is_what_follows_the_last_slash) {
  EXPECT_TEXT(base_name("/usr/bin/sh"), "sh");
  EXPECT_TEXT(base_name("folder/"), "");
  EXPECT(has_slash("./sh") && !has_slash("sh"));
}

TEST(read_number_skips_spaces_and_stops_at_other_characters) {
  EXPECT(read_number("   12 3") == 12);
  EXPECT(read_number("18446744073709551615") == UINT64_MAX);
  EXPECT(read_number("") == 0 && read_number("count") == 0);
}
