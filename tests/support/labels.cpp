#include "support/labels.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <set>
#include <stdexcept>
#include <vector>

namespace sparsa::test {
namespace {

constexpr std::string_view valid_labels[] = {
    "device",            // Runs once per back end. Every TEST_P has this label implicitly.
    "cuda_only",         // Needs a real NVIDIA GPU.
    "huge",              // Needs 70 GB of device memory, and is skipped unless SPARSA_TEST_HUGE is set.
    "slow_on_pocl",      // On OpenCL, runs only in `scripts/test --full`.
    "slow_on_oclgrind",  // On Oclgrind, runs only in `scripts/test oclgrind`.
    "kernel_sample",     // Represents one family of kernels, for the checks that cannot afford all OpenCL tests.
    "sanitize_opencl",   // Runs under the sanitizers on OpenCL as well as on the CPU.
    "faults",            // Injects failures, exhaustively if SPARSA_TEST_SLOW is set.
    "threads",           // Starts threads of its own, and runs under ThreadSanitizer.
};

using LabelsByTest = std::map<const testing::TestInfo*, std::set<std::string_view>>;

std::vector<LabelDeclaration>& get_declarations() {
  static std::vector<LabelDeclaration> declarations;
  return declarations;
}

std::vector<std::string_view> split_at_commas(std::string_view list) {
  std::vector<std::string_view> words;
  for (const auto range : std::views::split(list, ',')) {
    const std::string_view word(range);
    words.push_back(word.substr(word.starts_with(' ') ? 1 : 0));
  }
  return words;
}

void check_label(std::string_view label) {
  if (std::ranges::contains(valid_labels, label)) return;
  throw std::invalid_argument(fmt::format("unknown label \"{}\"; tests/support/labels.cpp lists the labels", label));
}

bool applies_to(const LabelDeclaration& declaration, const testing::TestInfo& test) {
  if (declaration.suite.empty()) return test.file() == declaration.file && test.line() == declaration.line + 1;
  // A parameterized suite is named "<instantiation>/<suite>".
  const std::string_view suite = test.test_suite_name();
  return suite.substr(suite.find('/') + 1) == declaration.suite;
}

LabelsByTest collect_labels() {
  LabelsByTest labels;
  const testing::UnitTest& registry = *testing::UnitTest::GetInstance();
  for (int suite = 0; suite < registry.total_test_suite_count(); ++suite) {
    for (int index = 0; index < registry.GetTestSuite(suite)->total_test_count(); ++index) {
      const testing::TestInfo* test = registry.GetTestSuite(suite)->GetTestInfo(index);
      labels[test] = {};
      if (test->value_param() != nullptr) labels[test].insert("device");
    }
  }
  for (const LabelDeclaration& declaration : get_declarations()) {
    const std::vector<std::string_view> declared = split_at_commas(declaration.labels);
    std::ranges::for_each(declared, check_label);
    bool is_used = false;
    for (auto& [test, test_labels] : labels) {
      if (!applies_to(declaration, *test)) continue;
      test_labels.insert(declared.begin(), declared.end());
      is_used = true;
    }
    if (is_used) continue;
    throw std::invalid_argument(fmt::format("{}:{}: the labels apply to no test", declaration.file, declaration.line));
  }
  return labels;
}

/// Adds each test that fails a term of `selection` to the negative patterns of GoogleTest's filter.
void exclude_unselected_tests(const LabelsByTest& labels, std::string_view selection) {
  if (selection.empty()) throw std::invalid_argument("--labels needs at least one label");
  std::string filter = GTEST_FLAG_GET(filter);
  if (!filter.contains('-')) filter += '-';
  for (std::string_view label : split_at_commas(selection)) {
    const bool is_negated = label.starts_with('-');
    label.remove_prefix(is_negated ? 1 : 0);
    check_label(label);
    for (const auto& [test, test_labels] : labels) {
      if (test_labels.contains(label) == is_negated)
        filter += fmt::format(":{}.{}", test->test_suite_name(), test->name());
    }
  }
  GTEST_FLAG_SET(filter, filter);
}

}  // namespace

bool register_labels(const LabelDeclaration& declaration) {
  get_declarations().push_back(declaration);
  return true;
}

int run_selected_tests(int argument_count, char** arguments) try {
  testing::InitGoogleMock(&argument_count, arguments);
  const LabelsByTest labels = collect_labels();
  constexpr std::string_view option = "--labels=";
  for (int i = 1; i < argument_count; ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--help") return EXIT_SUCCESS;  // GoogleTest has printed its options.
    if (!argument.starts_with(option)) throw std::invalid_argument(fmt::format("unknown argument {}", argument));
    exclude_unselected_tests(labels, argument.substr(option.size()));
  }
  const int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() == 0) throw std::invalid_argument("no test is selected");
  return status;
} catch (const std::invalid_argument& error) {
  fmt::print(stderr, "{}\n", error.what());
  return EXIT_FAILURE;
}

}  // namespace sparsa::test
