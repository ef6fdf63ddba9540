// Test labels. The CTest entries in tests/Checks.cmake select tests by label, never by name.
#pragma once

#include <string_view>

/// Labels the test that is defined on the next line. labels.cpp lists the valid labels.
#define TEST_LABELS(...) static const bool SPARSA_LABEL_VARIABLE(__COUNTER__) = SPARSA_REGISTER_LABELS("", #__VA_ARGS__)

/// Labels every test of `Suite`.
#define TEST_SUITE_LABELS(Suite, ...) \
  static const bool SPARSA_LABEL_VARIABLE(__COUNTER__) = SPARSA_REGISTER_LABELS(#Suite, #__VA_ARGS__)

#define SPARSA_REGISTER_LABELS(suite, labels) ::sparsa::test::register_labels({__FILE__, __LINE__, suite, labels})
#define SPARSA_LABEL_VARIABLE(number) SPARSA_PASTE_TOKENS(labels_registered_, number)
#define SPARSA_PASTE_TOKENS(left, right) left##right

namespace sparsa::test {

struct LabelDeclaration {
  std::string_view file;
  int line;
  std::string_view suite;   ///< Empty if the declaration applies to the test on line `line + 1`.
  std::string_view labels;  ///< Separated by commas.
};

bool register_labels(const LabelDeclaration& declaration);

/// Initializes GoogleTest, runs the selected tests, and returns the exit status.
///
/// `--labels=a,-b` selects the tests that have label `a` and lack label `b`, among those that `--gtest_filter` matches.
/// An unknown argument or label, a declaration that applies to no test, and an empty selection are errors.
int run_selected_tests(int argument_count, char** arguments);

}  // namespace sparsa::test
