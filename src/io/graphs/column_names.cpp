#include "io/graphs/column_names.hpp"

#include <algorithm>
#include <ranges>

namespace sparsa::detail::io {
namespace {

using NameList = std::vector<std::string_view>;

/// Pairs of source names and target names. The first pair takes precedence, because only it is unambiguous: "from" and
/// "to" may also be years.
const std::pair<NameList, NameList> endpoint_names[] = {
    {{"source", "src"}, {"target", "tgt", "trg", "dst", "dest", "destination"}},
    {{"source", "src", "from", "origin", "sender"},
     {"target", "tgt", "trg", "dst", "dest", "destination", "to", "receiver", "recipient"}},
    {{"u"}, {"v"}},
    {{"i"}, {"j"}},
    {{"row"}, {"col", "column"}},
    {{"user"}, {"item", "movie", "product"}},
    {{"start"}, {"end"}},
};

const NameList weight_synonyms{"w",        "value",  "values",   "val",   "data",   "x",     "cost",
                               "distance", "length", "capacity", "count", "rating", "score", "sign"};
const NameList annotation_names{"",   "id",        "index",   "idx",      "row",  "key",  "edge", "link",  "time", "t",
                                "ts", "timestamp", "timeset", "datetime", "date", "year", "type", "label", "name"};

std::string normalize_column_name(std::string_view name) {
  std::string key = to_lower_case(name);
  std::erase_if(key, [](char c) { return c >= 0 && c <= '~' && (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return key;
}

/// Strips prefixes and suffixes such as "node" and "id", so that "fromnodeid" becomes "from".
std::string_view strip_affixes(std::string_view key) {
  for (const std::string_view affix : {"id", "idx", "index", "node", "vertex"}) {
    if (key.size() > affix.size() && key.ends_with(affix)) key.remove_suffix(affix.size());
    if (key.size() > affix.size() && key.starts_with(affix)) key.remove_prefix(affix.size());
  }
  return key;
}

std::vector<int> find_columns(const std::vector<std::string>& keys, const NameList& names) {
  std::vector<int> columns;
  for (int i = 0; i < std::ssize(keys); ++i) {
    if (std::ranges::contains(names, strip_affixes(keys[i]))) columns.push_back(i);
  }
  return columns;
}

}  // namespace

ColumnNames::ColumnNames(const std::vector<Cell>& header) {
  for (const Cell& cell : header) keys_.push_back(normalize_column_name(names_.emplace_back(cell.text)));
}

void ColumnNames::prepend_row_names() {
  names_.emplace(names_.begin());
  keys_.emplace(keys_.begin());
}

int ColumnNames::find(std::string_view name) const {
  const auto find_in = [](const std::vector<std::string>& list, std::string_view key) {
    return std::ranges::count(list, key) == 1 ? static_cast<int>(std::ranges::find(list, key) - list.begin()) : -1;
  };
  const int exact = find_in(names_, name);
  return exact >= 0 ? exact : find_in(keys_, normalize_column_name(name));
}

std::vector<int> ColumnNames::find_series() const {
  int first = 0;
  while (first < size() && is_annotation(first)) ++first;
  std::vector<int> series;
  if (first == size()) return series;
  const std::string& start = keys_[first];
  if (start.back() != '0' && start.back() != '1' && (start.back() != 'a' || start.size() == 1)) return series;
  if (std::ranges::contains(NameList{"t", "time", "date", "year"}, start.substr(0, start.size() - 1))) return series;
  for (std::string expected = start; first < size() && keys_[first] == expected; ++expected.back())
    series.push_back(first++);
  return series;
}

std::optional<std::pair<int, int>> ColumnNames::find_endpoints() const {
  std::vector<std::pair<int, int>> candidates;
  for (const auto& names : endpoint_names) {
    for (const int source : find_columns(keys_, names.first)) {
      for (const int target : find_columns(keys_, names.second)) candidates.emplace_back(source, target);
      if (candidates.size() > 1) return {};
    }
    if (&names == endpoint_names && !candidates.empty()) return candidates[0];
  }
  if (const std::vector<int> series = find_series(); series.size() >= 2) candidates.emplace_back(series[0], series[1]);
  return candidates.size() == 1 ? std::optional(candidates[0]) : std::nullopt;
}

std::vector<int> ColumnNames::find_weights() const {
  if (std::vector<int> named = find_columns(keys_, {"weight", "weights", "edgeweight"}); !named.empty()) return named;
  const std::vector<int> series = find_series();
  if (series.size() == 3 && find_endpoints() == std::pair(series[0], series[1])) return {series[2]};
  return find_columns(keys_, weight_synonyms);
}

bool ColumnNames::is_annotation(int column) const {
  // pandas writes "Unnamed: 0" for an index column that it has read back from a file.
  return keys_[column].starts_with("unnamed") || std::ranges::contains(annotation_names, strip_affixes(keys_[column]));
}

std::string ColumnNames::to_string() const {
  constexpr int max_listed = 20;
  std::string list;
  for (int i = 0; i < std::min(size(), max_listed); ++i)
    list += fmt::format("{}{}: {}", i > 0 ? ", " : "", i, quote_excerpt(names_[i]));
  return size() > max_listed ? list + ", ..." : list;
}

}  // namespace sparsa::detail::io
