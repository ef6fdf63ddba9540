// The parallel line parser that all text formats share. Each block of a LineReader is split into chunks of whole lines.
// The chunks are parsed concurrently, and then committed in file order.
#pragma once

#include <optional>
#include <vector>

#include "core/parallel.hpp"
#include "io/parsed_entries.hpp"
#include "io/text/line_reader.hpp"

namespace sparsa::detail::io {

/// The entries of one chunk of lines, with zero-based indices. The alignment prevents false sharing between threads.
template <class T>
struct alignas(128) ParsedChunk {
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  std::vector<T> values;
  int64_t max_index = 0;
  int64_t record_count = 0;  ///< The number of data lines: one per entry or edge, or in METIS one per vertex.

  void add(int64_t row, int64_t column) {
    rows.push_back(row);
    columns.push_back(column);
    max_index = std::max({max_index, row, column});
  }
};

/// Parses records with values of type T. A record is a data line. `Format` provides these members:
/// - should_skip_line(cursor): whether the line is not a record, such as a comment.
/// - parse(cursor, chunk): appends the entries of one record, or throws LineParseError. Called concurrently.
/// - max_record_count: the maximum number of records.
/// - is_allowed_after_last_record(cursor): whether the line may follow that many records.
/// - describe_excess_records(): the error message for a line that may not.
/// - commit_chunk(chunk, preceding_record_count): called once per chunk, serially and in file order.
template <class T, class Format>
class LineParser {
 public:
  LineParser(LineReader& reader, Format& format, Type value_type, int64_t preceding_line_count)
      : entries(value_type), line_count(preceding_line_count), reader_(reader), format_(format) {}

  /// Parses `block` and the rest of the file into `entries`. If `consume_batch` is set, flushes `entries` to it
  /// whenever they reach `entries_per_batch`.
  void run(std::string_view block, const BatchConsumer& consume_batch) {
    do {
      const std::vector<std::string_view> chunk_texts = split_into_chunks(block);
      const int64_t chunk_count = std::ssize(chunk_texts);
      if (chunk_count > std::ssize(results_)) results_.resize(chunk_count);
      // Task 0 reads the next block, because decompression takes as long as all the parsing.
      parallel_for(
          chunk_count + 1,
          [&](int64_t task) {
            if (task == 0) block = reader_.read_block();
            if (task > 0) parse(chunk_texts[task - 1], results_[task - 1]);
          },
          chunk_count > 1);
      std::vector<int64_t> entry_offsets{entries.size()};
      int64_t max_index = 0;
      for (int64_t i = 0; i < chunk_count; ++i) {
        commit_chunk(chunk_texts[i], results_[i]);
        entry_offsets.push_back(entry_offsets.back() + std::ssize(results_[i].rows));
        max_index = std::max(max_index, results_[i].max_index);
      }
      entries.resize(entry_offsets.back(), max_index);
      parallel_for(chunk_count, [&](int64_t i) {
        entries.set_entries(entry_offsets[i], results_[i].rows, results_[i].columns, results_[i].values.data());
      });
      if (consume_batch && entries.size() >= entries_per_batch) {
        consume_batch(entries.view_as_batch());
        consumed_entry_count += entries.size();
        entries.clear();
      }
      reader_.report_progress();
    } while (!block.empty());
  }

  EntryList entries;
  int64_t line_count;  ///< The lines read so far, including the header.
  int64_t record_count = 0;
  int64_t consumed_entry_count = 0;  ///< The entries passed to the BatchConsumer.

 private:
  struct ChunkResult : ParsedChunk<T> {
    int64_t line_count = 0;  // On an error, the number of lines before the invalid line.
    std::optional<std::string> error;
  };

  // Flattened, because a function call per number would take a third of the time.
  [[gnu::flatten, gnu::noinline]] void parse(std::string_view text, ChunkResult& chunk) const {
    chunk.rows.clear();
    chunk.columns.clear();
    chunk.values.clear();
    chunk.record_count = 0;
    const int64_t remaining_record_count = format_.max_record_count - record_count;
    TextCursor cursor(text);
    try {
      for (; !cursor.at_end(); cursor.advance_line()) {
        if (format_.should_skip_line(cursor)) continue;
        if (chunk.record_count == remaining_record_count && !format_.is_allowed_after_last_record(cursor))
          throw LineParseError(format_.describe_excess_records());
        if (chunk.record_count == remaining_record_count) continue;
        format_.parse(cursor, chunk);
        ++chunk.record_count;
      }
      chunk.error.reset();
    } catch (const LineParseError& error) {
      chunk.error = error.what();
    }
    chunk.line_count = cursor.line_index();
  }

  void commit_chunk(std::string_view text, ChunkResult& chunk) {
    // The chunk was parsed without the record counts of the chunks before it. If it exceeds the limit, parse it again
    // with the exact remaining count, to find the first excess line.
    if (chunk.record_count > format_.max_record_count - record_count) parse(text, chunk);
    line_count += chunk.line_count;
    if (chunk.error) reader_.fail_at(line_count + 1, *chunk.error);
    format_.commit_chunk(chunk, record_count);
    record_count += chunk.record_count;
    reader_.credit_records(chunk.record_count, format_.max_record_count);
  }

  LineReader& reader_;
  Format& format_;
  std::vector<ChunkResult> results_;
};

}  // namespace sparsa::detail::io
