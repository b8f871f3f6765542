{# Elementwise functions of every type T. A truth is an INT of 0 or 1; a MASK is what comparing two T gives.
   Scalars are cast to T before they meet a vector: some mobile compilers get the mixed forms wrong. #}
INLINE INT FUNCTION(truth)(MASK holds) { return JOIN(convert_, INT)(holds) & (INT)(1); }
INLINE INT FUNCTION(equal)(T a, T b) { return FUNCTION(truth)(a == b); }
INLINE INT FUNCTION(less)(T a, T b) { return FUNCTION(truth)(a < b); }
INLINE INT FUNCTION(less_equal)(T a, T b) { return FUNCTION(truth)(a <= b); }
INLINE INT FUNCTION(is_nonzero)(T x) { return FUNCTION(truth)(x != (T)(0)); }
INLINE T FUNCTION(choose)(INT condition, T a, T b) { return JOIN(convert_, MASK)(condition) != (MASK)(0) ? a : b; }
INLINE T FUNCTION(sign)(T x) { return x > (T)(0) ? (T)(1) : x < (T)(0) ? (T)(-1) : x; }
INLINE T FUNCTION(first_lanes)(T x, int count, T rest) {
  return (MASK)({{ range(width) | join(", ") }}) < (MASK)(count) ? x : rest;
}
