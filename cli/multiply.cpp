#include <algorithm>
#include <numeric>

#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {
namespace {

/// Whether |A| |x| is within the range of the integer `type`. The library's integer products wrap on overflow.
bool cannot_overflow(const Matrix& a, const Array& x, Type type) {
  const auto compute_magnitudes = [](const Array& array) {
    std::vector<double> values = copy_to_host<double>(array);
    for (double& value : values) value = std::abs(value);
    return values;
  };
  const Matrix coo = to_coo(a.to(Device()), EntryOrder::stored);
  const Array values = a.type() == Type::none ? Array() : Array::copy_of(compute_magnitudes(coo.values()));
  std::vector<double> bounds(a.shape().rows);
  multiply(Matrix::coo(a.shape(), coo.rows(), coo.columns(), values), Array::copy_of(compute_magnitudes(x)), bounds);
  const double limit = type == Type::int32 ? 0x1p31 : 0x1p63 * (1 - 1e-9);
  return std::ranges::all_of(bounds, [&](double bound) { return bound < limit; });
}

Array read_input_vector(const Options& options, const Matrix& a) {
  if (!options.x.empty()) return options.read_operand(options.x, a.shape().columns, a.shape().columns, a.shape());
  const std::vector<std::int16_t> ones(a.shape().columns, 1);
  return Array(ones).converted(a.type() == Type::none ? Type::float64 : a.type());
}

}  // namespace

void run_multiply(const Options& options) {
  const Device device = options.open_device();
  const Matrix a = options.apply_transposition(options.read_matrix(device));
  const Array x = read_input_vector(options, a);
  Type type = promote(a.type(), x.type());
  if (is_integer(type) && !cannot_overflow(a, x, type)) {
    if (options.type)
      throw InvalidArgument(fmt::format("the product could overflow {}; use a wider --type", name_of(type)));
    std::cerr << "sparsa: the product could overflow int64, so it is computed in float64\n";
    type = Type::float64;
  }

  const Array operand = x.converted(type).to(device);
  Array y = Array::uninitialized(type, a.shape().rows, device);
  std::string layout = "none";
  if (options.method == "plan") {
    const Plan matrix_plan = plan(a, type);
    layout = matrix_plan.describe();
    multiply(matrix_plan, operand, y);
  } else {
    multiply(1, a, operand, 0, y, options.method == "balanced" ? Method::balanced : Method::warp_per_row);
  }
  y = y.to(Device());

  std::complex<double> sum = 0;
  long double sum_of_squares = 0;  // The range of long double prevents overflow.
  for (const std::complex<double> value : copy_to_host<std::complex<double>>(y)) {
    sum += value;
    sum_of_squares += std::norm(std::complex<long double>(value));
  }
  const auto norm = static_cast<double>(std::sqrt(sum_of_squares));
  if (!options.output.empty()) write(options.output, y);
  if (options.json) {
    Json json = describe_as_json(a);
    json.update({{"type", name_of(type)},
                 {"device", device.name()},
                 {"method", options.method},
                 {"layout", layout},
                 {"sum", is_complex(type) ? to_json(sum) : to_json(sum.real())},
                 {"norm2", to_json(norm)}});
    if (options.output.empty()) json["y"] = elements_as_json(y);
    return print_json(json);
  }
  if (options.output.empty()) write(std::cout, y);
  std::cerr << fmt::format("{}, on {} ({}); plan: {}; |y| = {}\n", format_summary(a), device.name(),
                           device.info().model, layout, norm);
}

}  // namespace sparsa::cli
