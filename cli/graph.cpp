#include <chrono>

#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {
namespace {

/// Holds a graph on its device, times an algorithm on it, and reports the result.
template <class Graph>
class GraphRun {
 public:
  GraphRun(const Options& options, Graph graph) : options_(options), graph_(std::move(graph)) {}

  /// Writes the per-vertex `result` and the summary `statistics`. `name` is the JSON key of the result.
  void write_report(const char* name, const Array& result, const Json& statistics) const {
    if (!options_.output.empty()) write(options_.output, result);
    if (options_.json) {
      Json json = make_json_report(statistics);
      if (options_.output.empty()) json[name] = elements_as_json(result);
      return print_json(json);
    }
    if (options_.output.empty()) write(std::cout, result);
    std::string text;
    for (const auto& [key, value] : statistics.items()) text += fmt::format("{} {}, ", key, value.dump());
    std::cerr << fmt::format("{}, on {}: {}in {:.3f} s\n", format_summary(graph_),
                             format_location(graph_.device(), options_.communicator), text, seconds_);
  }

  [[nodiscard]] Json make_json_report(const Json& statistics) const {
    Json json = describe_as_json(graph_);
    json.update({{"device", graph_.device().name()}, {"seconds", seconds_}});
    json.update(statistics);
    return json;
  }

  template <class Algorithm>
  auto run_timed(const Algorithm& algorithm) {
    const auto start = std::chrono::steady_clock::now();
    auto result = algorithm(graph_);
    graph_.device().synchronize();
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
  }

 private:
  const Options& options_;
  double seconds_ = 0;
  Graph graph_;
};

void check_not_bipartite(const Options& options, const FileMetadata& metadata) {
  if (!metadata.is_bipartite) return;
  throw InvalidArgument(
      options.matrix +
      " is bipartite: its sources and targets are numbered separately, so it is not an adjacency matrix");
}

/// Throws if `source` is in range but occurs in no edge. In an edge list without a declared shape, such an id is not a
/// vertex.
void check_source_occurs(const Matrix& a, std::int64_t source) {
  const Matrix pattern = with_value_type(a, Type::none);
  if (source < 0 || source >= a.shape().rows || count(row_of(pattern, source)) > 0 ||
      count(column_of(pattern, source)) > 0)
    return;
  throw InvalidArgument(
      fmt::format("the source is {}, but no edge has that id; choose a vertex with --source", source));
}

GraphRun<Matrix> load_graph(const Options& options, bool has_source = true) {
  FileMetadata metadata;
  const Matrix a = options.read_matrix(options.open_device(), &metadata);
  check_not_bipartite(options, metadata);
  if (has_source && !metadata.declares_shape) check_source_occurs(a, options.source);
  return {options, options.apply_transposition(a)};
}

}  // namespace

void run_bfs(const Options& options) {
  GraphRun run = load_graph(options);
  Vector levels(run.run_timed([&](const Matrix& a) { return graph::bfs(a, options.source).to(Device()); }), -1);
  const auto max_level = reduce(levels, ops::maximum).as<std::int64_t>();
  run.write_report("levels", levels.array(),
                   {{"source", options.source}, {"reached", count(levels)}, {"deepest", max_level}});
}

void run_sssp(const Options& options) {
  GraphRun run = load_graph(options);
  Vector distances(run.run_timed([&](const Matrix& a) { return graph::sssp(a, options.source).to(Device()); }),
                   HUGE_VAL);
  const auto max_distance =
      reduce([](auto d) { return select(isfinite(d), d, 0); }, {distances}, ops::maximum).as<double>();
  run.write_report("distances", distances.array(),
                   {{"source", options.source}, {"reached", count(distances)}, {"farthest", max_distance}});
}

void run_pagerank(const Options& options) {
  FileMetadata metadata;
  options.visit_matrix(
      [&](const auto& a) {
        check_not_bipartite(options, metadata);
        graph::PageRankOptions pagerank_options = options.pagerank_options;
        pagerank_options.skips_isolated = !metadata.declares_shape;
        GraphRun run(options, a);
        const Array scores = options.communicator.gathered(
            run.run_timed([&](const auto& adjacency) { return graph::pagerank(adjacency, pagerank_options); }));
        if (options.communicator.rank() != 0) return;
        const std::vector<double> host_scores = copy_to_host<double>(scores);
        const auto top = std::ranges::max_element(host_scores);
        run.write_report("ranks", scores,
                         {{"top", top != host_scores.end() ? Json(top - host_scores.begin()) : Json()}});
      },
      &metadata);
}

void run_triangles(const Options& options) {
  GraphRun run = load_graph(options, false);
  const std::int64_t triangle_count = run.run_timed(graph::triangles);
  if (options.json) return print_json(run.make_json_report({{"triangles", triangle_count}}));
  std::cout << triangle_count << '\n';
}

}  // namespace sparsa::cli
