{# Elementwise functions of integers. Signed overflow and division by zero are undefined in C, so neither happens. #}
{% set signed, top = not type.startswith("u"), type | upper ~ "_MAX" %}
{% set size = 64 if "long" in type else 32 %}
#define WRAPPING(a, operator, b) JOIN(as_, T)(JOIN(as_, BITS)(a) operator JOIN(as_, BITS)(b))
INLINE T FUNCTION(add)(T a, T b) { return WRAPPING(a, +, b); }
INLINE T FUNCTION(subtract)(T a, T b) { return WRAPPING(a, -, b); }
INLINE T FUNCTION(multiply)(T a, T b) { return WRAPPING(a, *, b); }
INLINE T FUNCTION(negate)(T x) { return FUNCTION(subtract)((T)(0), x); }
INLINE T FUNCTION(abs)(T x) { return x < (T)(0) ? FUNCTION(negate)(x) : x; }
INLINE T FUNCTION(minimum)(T a, T b) { return b < a ? b : a; }
INLINE T FUNCTION(maximum)(T a, T b) { return b > a ? b : a; }
INLINE T FUNCTION(not)(T x) { return ~x; }
INLINE T FUNCTION(and)(T a, T b) { return a & b; }
INLINE T FUNCTION(or)(T a, T b) { return a | b; }
INLINE T FUNCTION(xor)(T a, T b) { return a ^ b; }
INLINE T FUNCTION(shift_left)(T a, T b) { return JOIN(as_, BITS)(b) < (BITS)({{ size }}) ? WRAPPING(a, <<, b) : (T)(0); }
INLINE T FUNCTION(shift_right)(T a, T b) {
  return JOIN(as_, BITS)(b) < (BITS)({{ size }}) ? a >> b : {{ "a >> (T)(%d)" % (size - 1) if signed else "(T)(0)" }};
}
INLINE T FUNCTION(divide)(T a, T b) {
  const MASK negates = {{ "b == (T)(-1)" if signed else "(MASK)(0)" }};
  const T quotient = a / (((b == (T)(0)) | negates) ? (T)(1) : b);
  return b == (T)(0) ? (T)(0) : negates ? FUNCTION(negate)(a) : quotient;
}
INLINE T FUNCTION(remainder)(T a, T b) {
  return b == (T)(0) ? (T)(0) : FUNCTION(subtract)(a, FUNCTION(multiply)(FUNCTION(divide)(a, b), b));
}
INLINE MASK FUNCTION(rounded_up)(T rest, T b) { return (rest != (T)(0)) & ((rest < (T)(0)) != (b < (T)(0))); }
INLINE T FUNCTION(modulo)(T a, T b) {
  const T rest = FUNCTION(remainder)(a, b);
  return FUNCTION(add)(rest, FUNCTION(rounded_up)(rest, b) ? b : (T)(0));
}
INLINE T FUNCTION(floor_divide)(T a, T b) {
  return FUNCTION(divide)(a, b) - (FUNCTION(rounded_up)(FUNCTION(remainder)(a, b), b) ? (T)(1) : (T)(0));
}
INLINE T FUNCTION(power)(T a, T b) {
  T result = (T)(1), square = a;
  for (int bit = 0; bit < {{ size }}; bit++) {
    result = ((b >> (T)(bit)) & (T)(1)) != (T)(0) ? FUNCTION(multiply)(result, square) : result;
    square = FUNCTION(multiply)(square, square);
  }
  return b < (T)(0) && FUNCTION(abs)(a) != (T)(1) ? (T)(0) : result;
}
{% if width == 1 %}
INLINE int FUNCTION(to_index)(T x) { return (int)clamp(x, (T)({{ "-INT_MAX" if signed else 0 }}), (T)(INT_MAX)); }
{% endif %}
/* Not convert_T_sat: drivers disagree at the ends of the range. */
INLINE T FUNCTION(saturate)(FLOAT x) {
  const FLOAT low = (FLOAT)({{ "-0x1p%df" % (size - 1) if signed else "0.0f" }}), high = (FLOAT)(0x1p{{ size - 1 if signed else size }}f);
  const T inside = JOIN(convert_, T)(x >= low && x < high ? x : x < low ? low : (FLOAT)(0.0f));
  return JOIN(convert_, MASK)(x >= high) ? (T)({{ top }}) : inside;
}
#undef WRAPPING
