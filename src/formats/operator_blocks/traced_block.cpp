// Converts a traced block to a coefficient tensor, by symbolically expanding each output into a sum of terms
// coefficient * factor * x[k], where a factor is an expression of the entry's values.
#include <map>
#include <unordered_map>

#include "core/fail.hpp"
#include "expressions/loop.hpp"
#include "formats/operator_blocks/block_tensor.hpp"

namespace sparsa {
namespace detail::formats {
namespace {

/// Accumulates the terms and the distinct factors of a traced block, one output at a time.
class TermExpander {
 public:
  /// A bit mask of the arguments that an expression depends on: the entry's values, and the inputs x.
  enum Dependency : std::uint8_t { constant_only = 0, values = 1, inputs = 2 };

  /// The traced arguments are the values `a` followed by x, `argument_count` in total.
  TermExpander(std::span<const Expression> a, int64_t argument_count)
      : value_count_(static_cast<int>(a.size())), argument_count_(argument_count), factors_(a.begin(), a.end()) {
    for (int j = 0; j < value_count_; ++j) factor_indices_[a[j].node().get()] = j;
  }

  /// Counts the terms that `distribute` would produce. Memoization keeps the cost linear in the size of the graph.
  double count_terms(const Expression& e, Dependency variable = inputs) {
    const Node& node = *e.node();
    if (node.depth == 0 || (get_dependencies(e) & variable) == 0) return 1;
    if (const auto cached = term_counts_.find(&node); cached != term_counts_.end()) return cached->second;
    const auto count_operand_terms = [&](int i, Dependency dependency) {
      return count_terms(Expression(node.operands[i]), dependency);
    };
    const auto is_independent = [&](int i) { return (get_dependencies(Expression(node.operands[i])) & variable) == 0; };
    const auto is_operation = [&](Operation operation) {
      return node.kind == NodeKind::operation && node.operation == operation;
    };
    double count = 1;
    if (is_operation(Operation::add) || is_operation(Operation::subtract)) {
      count = count_operand_terms(0, variable) + count_operand_terms(1, variable);
    } else if (is_operation(Operation::multiply) && (is_independent(0) || is_independent(1))) {
      count = count_operand_terms(0, is_independent(0) ? values : variable) *
              count_operand_terms(1, is_independent(1) ? values : variable);
    } else if (is_operation(Operation::negative) ||
               ((is_operation(Operation::divide) || is_operation(Operation::true_divide)) && is_independent(1))) {
      count = count_operand_terms(0, variable);
    } else if (node.kind == NodeKind::select && variable == inputs) {
      count = count_operand_terms(1, variable) + count_operand_terms(2, variable);
    }
    return term_counts_[&node] = count;
  }

  void add_output(int32_t output, const Expression& y) {
    output_ = output;
    add_terms(y, {1});
  }

  /// Builds the tensor. If any factor is not a plain value, the factors in use are renumbered and stored as functions.
  [[nodiscard]] std::shared_ptr<const BlockTensor> build_tensor(Shape shape) && {
    std::vector<Function> used_factors;
    if (std::ssize(factors_) > value_count_) {
      std::map<int32_t, int32_t> renumbered;
      for (blocks::Term& term : terms_) {
        const auto [cached, is_new] = renumbered.emplace(term.value, used_factors.size());
        if (is_new) used_factors.emplace_back(factors_[term.value], value_count_);
        term.value = cached->second;
      }
    }
    const auto tensor = BlockTensor::from_terms(shape, used_factors.empty() ? value_count_ : std::ssize(used_factors),
                                                std::move(terms_));
    tensor->value_count = value_count_;
    tensor->factors = std::move(used_factors);
    return tensor;
  }

 private:
  static constexpr int none = -1;

  /// The multiplier of a term: coefficient * factors_[factor]. `factor` and `guard` are indices in `factors_`, or
  /// `none`.
  struct Multiplier {
    double coefficient;
    int factor = none;
    int guard = none;  ///< A condition. If it is false the factor is 0, even if it would be infinite or NaN.
  };
  using LeafVisitor = std::function<void(const Expression&, Multiplier)>;

  /// Returns the Dependency mask of `e`.
  int get_dependencies(const Expression& e) {
    const Node& node = *e.node();
    if (node.kind == NodeKind::parameter) return node.position < value_count_ ? values : inputs;
    if (const auto cached = dependencies_.find(e.node()); cached != dependencies_.end()) return cached->second;
    int dependencies = constant_only;
    for (const auto& operand : node.operands)
      dependencies |= operand ? get_dependencies(Expression(operand)) : constant_only;
    return dependencies_[e.node()] = dependencies;
  }

  static double evaluate_constant(const Expression& e) {
    return (e.node()->kind == NodeKind::literal ? e.node()->number : evaluate(e, Device())).as<double>();
  }

  /// Returns the index of `e` in `factors_`, adding it if it is new.
  int intern_factor(const Expression& e) {
    const auto [cached, is_new] = factor_indices_.emplace(e.node().get(), factors_.size());
    if (is_new) factors_.push_back(e);
    return cached->second;
  }

  /// Returns `outer` multiplied by `e`, which does not depend on x.
  Multiplier multiply_by(Multiplier outer, const Expression& e) {
    if (get_dependencies(e) == constant_only)
      return {outer.coefficient * evaluate_constant(e), outer.factor, outer.guard};
    const int inner = intern_factor(e);
    if (outer.factor == none) return {outer.coefficient, inner, outer.guard};
    const auto [cached, is_new] = product_factors_.emplace(std::minmax(outer.factor, inner), none);
    if (is_new) cached->second = intern_factor(factors_[outer.factor] * e);
    return {outer.coefficient, cached->second, outer.guard};
  }

  /// Returns `outer` with `condition` added to its guard.
  Multiplier add_guard(Multiplier outer, const Expression& condition) {
    return {outer.coefficient, outer.factor,
            intern_factor(outer.guard == none ? condition : factors_[outer.guard] && condition)};
  }

  /// Returns the index of one factor that combines the factor and the guard of `scale`.
  int intern_guarded_factor(Multiplier scale) {
    const int unguarded = scale.factor == none ? intern_factor(one_) : scale.factor;
    if (scale.guard == none) return unguarded;
    const auto [cached, is_new] = guarded_factors_.emplace(std::pair(scale.guard, unguarded), none);
    if (is_new) cached->second = intern_factor(select(factors_[scale.guard], factors_[unguarded], 0.0));
    return cached->second;
  }

  /// Expands `e` as a linear combination in `variable`: recurses through sums, negations, and products with or
  /// divisions by an expression that is independent of `variable`. Calls `leaf` for each remaining subexpression and
  /// its multiplier.
  void distribute(const Expression& e, Dependency variable, Multiplier scale, const LeafVisitor& leaf) {
    if (++visit_count_ > 8 * blocks::max_terms || std::ssize(terms_) > blocks::max_terms) {
      fail("a traced block may have at most {} terms", blocks::max_terms);
    }
    const Node& node = *e.node();
    if (node.kind != NodeKind::operation || (get_dependencies(e) & variable) == 0) return leaf(e, scale);
    const Expression a(node.operands[0]);
    const Expression b(node.operands[node.operands[1] ? 1 : 0]);
    const Multiplier negated{-scale.coefficient, scale.factor, scale.guard};
    const Operation operation = node.operation;
    if (operation == Operation::negative) return distribute(a, variable, negated, leaf);
    if (operation == Operation::add || operation == Operation::subtract) {
      distribute(a, variable, scale, leaf);
      return distribute(b, variable, operation == Operation::add ? scale : negated, leaf);
    }
    const bool is_product = operation == Operation::multiply;
    if (is_product && (get_dependencies(a) & variable) == 0) return distribute_product(b, variable, scale, a, leaf);
    if (is_product && (get_dependencies(b) & variable) == 0) return distribute_product(a, variable, scale, b, leaf);
    if ((operation == Operation::divide || operation == Operation::true_divide) &&
        (get_dependencies(b) & variable) == 0) {
      if (get_dependencies(b) == constant_only)
        return distribute(a, variable, {scale.coefficient / evaluate_constant(b), scale.factor, scale.guard}, leaf);
      return distribute(a, variable, multiply_by(scale, reciprocals_.try_emplace(b.node(), 1.0 / b).first->second),
                        leaf);
    }
    leaf(e, scale);
  }

  /// Distributes e * multiplier, where `multiplier` is independent of `variable`. When expanding in x, `multiplier` is
  /// first expanded in the values, so that a linear combination of values needs no new factor.
  void distribute_product(const Expression& e, Dependency variable, Multiplier scale, const Expression& multiplier,
                          const LeafVisitor& leaf) {
    if (variable == values) return distribute(e, variable, multiply_by(scale, multiplier), leaf);
    distribute(multiplier, values, scale, [&](const Expression& part, Multiplier part_scale) {
      distribute(e, variable, multiply_by(part_scale, part), leaf);
    });
  }

  /// Appends the terms of outer * y. Throws InvalidArgument if `y` is not linear in x.
  void add_terms(const Expression& y, Multiplier outer) {
    distribute(y, inputs, outer, [&](const Expression& e, Multiplier scale) {
      const Node& node = *e.node();
      if (get_dependencies(e) == constant_only && evaluate_constant(e) == 0) return;
      if (node.kind == NodeKind::select && (get_dependencies(Expression(node.operands[0])) & inputs) == 0) {
        const Expression condition(node.operands[0]);
        add_terms(Expression(node.operands[1]), add_guard(scale, condition));
        add_terms(Expression(node.operands[2]), add_guard(scale, !condition));
        return;
      }
      if (node.kind != NodeKind::parameter || get_dependencies(e) != inputs || node.position >= argument_count_) {
        fail("y[{}] of a traced block is not linear in x", output_);
      }
      terms_.push_back({output_, intern_guarded_factor(scale), node.position - value_count_, scale.coefficient});
    });
  }

  int value_count_;
  int64_t argument_count_;
  std::vector<Expression> factors_;
  std::unordered_map<const Node*, int> factor_indices_;
  std::unordered_map<std::shared_ptr<const Node>, int> dependencies_;
  std::unordered_map<std::shared_ptr<const Node>, Expression> reciprocals_;
  std::unordered_map<const Node*, double> term_counts_;
  std::map<std::pair<int, int>, int> product_factors_;
  std::map<std::pair<int, int>, int> guarded_factors_;
  Expression one_ = 1.0;
  std::vector<blocks::Term> terms_;
  int32_t output_ = 0;
  int64_t visit_count_ = 0;
};

}  // namespace
}  // namespace detail::formats

blocks::Specification blocks::traced(std::int64_t columns, std::int64_t value_count, const Action& action) {
  detail::check_block_extent("columns", columns);
  detail::check_block_extent("values", value_count);
  std::vector<Expression> arguments;
  arguments.reserve(value_count + columns);
  for (int i = 0; i < value_count + columns; ++i) arguments.push_back(Function::argument(i));
  const std::span<const Expression> values = std::span(arguments).first(value_count);
  const std::vector<Expression> y = action(values, std::span(arguments).last(columns));
  detail::check_block_extent("rows", std::ssize(y));
  detail::formats::TermExpander expander(values, std::ssize(arguments));
  // Shared subexpressions can expand to exponentially many terms, so the terms are counted before the expansion.
  double term_count = 0;
  for (const Expression& output : y) term_count += expander.count_terms(output);
  if (term_count > blocks::max_terms) {
    detail::fail("a traced block may have at most {} terms, got {:.3g}", blocks::max_terms, term_count);
  }
  for (std::int32_t i = 0; i < std::ssize(y); ++i) expander.add_output(i, y[i]);
  return Specification(std::move(expander).build_tensor({std::ssize(y), columns}));
}

}  // namespace sparsa
