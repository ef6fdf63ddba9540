#include "support/blocks.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace sparsa::test {

BlockList::BlockList(std::vector<int> heights, std::vector<int> widths,
                     const std::vector<std::pair<int, int>>& block_coordinates, Type type, Random& random, int max_gap)
    : row_sizes(std::move(heights)), column_sizes(std::move(widths)), type(type) {
  std::vector<std::pair<int, int>> shuffled = block_coordinates;
  std::ranges::shuffle(shuffled, random);
  int64_t end = 0;
  for (const auto& [row, column] : shuffled) {
    rows.push_back(row);
    columns.push_back(column);
    positions.push_back(end += static_cast<int64_t>(random() % (max_gap + 1)));
    end += int64_t{row_sizes[row]} * column_sizes[column];
  }
  values = generate_numbers(end + max_gap, type, random);
}

BlockList BlockList::generate_mixed(Shape blocks, const std::vector<int>& heights, const std::vector<int>& widths,
                                    int max_per_row, Type type, Random& random) {
  const auto sample_sizes = [&](const std::vector<int>& sizes, int64_t count) {
    std::vector<int> samples(count);
    for (int& size : samples) size = sizes[random() % sizes.size()];
    return samples;
  };
  std::set<std::pair<int, int>> block_coordinates;
  for (int row = 0; row < blocks.rows; ++row) {
    for (auto remaining = random() % (max_per_row + 1); remaining > 0; --remaining)
      block_coordinates.emplace(row, random() % blocks.columns);
  }
  std::vector<int> row_sizes = sample_sizes(heights, blocks.rows);
  return {std::move(row_sizes),
          sample_sizes(widths, blocks.columns),
          {block_coordinates.begin(), block_coordinates.end()},
          type,
          random};
}

BlockList BlockList::generate_bundle(int points, int cameras, Type type, Random& random) {
  std::vector<std::pair<int, int>> block_coordinates;
  int observations = 0;
  for (int point = 0; point < points; ++point) {
    const int first = static_cast<int>(random() % cameras);
    for (int remaining = std::min(2 + static_cast<int>(random() % 6), cameras); remaining > 0;
         --remaining, ++observations) {
      block_coordinates.emplace_back(observations, point);
      block_coordinates.emplace_back(observations, points + (first + remaining) % cameras);
    }
  }
  std::vector<int> widths(points, 3);
  widths.resize(points + cameras, 9);
  return {std::vector(observations, 2), widths, block_coordinates, type, random, 0};
}

BlockMatrix BlockList::to_block_matrix(const Device& device) const {
  return {row_sizes, column_sizes, {rows, columns, positions}, to_array(values, type, device)};
}

Triplets BlockList::to_triplets() const {
  const auto compute_offsets = [](std::vector<int> sizes) {
    sizes.push_back(0);
    std::exclusive_scan(sizes.begin(), sizes.end(), sizes.begin(), 0);
    return sizes;
  };
  const std::vector<int> row_starts = compute_offsets(row_sizes);
  const std::vector<int> column_starts = compute_offsets(column_sizes);
  Triplets result{{row_starts.back(), column_starts.back()}};
  for (std::size_t cell = 0; cell < rows.size(); ++cell) {
    int64_t position = positions[cell];
    for (int row = row_starts[rows[cell]]; row < row_starts[rows[cell] + 1]; ++row) {
      for (int column = column_starts[columns[cell]]; column < column_starts[columns[cell] + 1]; ++column) {
        result.entries.push_back({row, column, values[position++]});
      }
    }
  }
  std::ranges::sort(result.entries, {}, [](const Entry& entry) { return std::pair(entry.row, entry.column); });
  return result;
}

}  // namespace sparsa::test
