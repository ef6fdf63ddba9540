// Comparisons, shared by integer_operations.cl and real_operations.cl. The three files define the semantics of each
// Operation for all back ends, and are included once per operand type T. U is the unsigned integer of T's size, and
// NAME(operation) gives the function name for T.

FUNCTION Byte NAME(equal)(T a, T b) { return a == b; }
FUNCTION Byte NAME(not_equal)(T a, T b) { return a != b; }
FUNCTION Byte NAME(less)(T a, T b) { return a < b; }
FUNCTION Byte NAME(less_equal)(T a, T b) { return a <= b; }
