{# 64-bit integers for a device that has none: the functions of functions.cl and functions_integer.cl, on two words.
   The types are structs, so that a template which applies an operator to one does not build, and cannot go wrong.
   edgekit/compiler/source.py renames them. #}
typedef struct { uint low, high; } long;
typedef long ulong;
INLINE long words(uint low, uint high) { return (long){low, high}; }
INLINE long shifted_up(long x, uint n) {
  return n == 0 ? x : n < 32 ? words(x.low << n, x.high << n | x.low >> (32 - n)) : words(0, n < 64 ? x.low << (n - 32) : 0);
}
INLINE long shifted_down(long x, uint n) {
  return n == 0 ? x : n < 32 ? words(x.low >> n | x.high << (32 - n), x.high >> n) : words(n < 64 ? x.high >> (n - 32) : 0, 0);
}

{% for T in ["ulong", "long"] %}
{% set signed = T == "long" %}
INLINE int is_negative_{{ T }}({{ T }} x) { return {{ "x.high >> 31" if signed else 0 }}; }
INLINE int compare_{{ T }}({{ T }} a, {{ T }} b) {
  if (a.high == b.high) return (a.low > b.low) - (a.low < b.low);
  return {{ "as_int(a.high) < as_int(b.high)" if signed else "a.high < b.high" }} ? -1 : 1;
}
INLINE int equal_{{ T }}({{ T }} a, {{ T }} b) { return a.low == b.low && a.high == b.high; }
INLINE int less_{{ T }}({{ T }} a, {{ T }} b) { return compare_{{ T }}(a, b) < 0; }
INLINE int less_equal_{{ T }}({{ T }} a, {{ T }} b) { return compare_{{ T }}(a, b) <= 0; }
INLINE int is_nonzero_{{ T }}({{ T }} x) { return (x.low | x.high) != 0; }
INLINE {{ T }} choose_{{ T }}(int condition, {{ T }} a, {{ T }} b) { return condition ? a : b; }
INLINE {{ T }} first_lanes_{{ T }}({{ T }} x, int count, {{ T }} rest) { return count > 0 ? x : rest; }
INLINE {{ T }} minimum_{{ T }}({{ T }} a, {{ T }} b) { return less_{{ T }}(b, a) ? b : a; }
INLINE {{ T }} maximum_{{ T }}({{ T }} a, {{ T }} b) { return less_{{ T }}(a, b) ? b : a; }

INLINE {{ T }} from_int_{{ T }}(int x) { return words(as_uint(x), as_uint(x >> 31)); }
INLINE {{ T }} from_uint_{{ T }}(uint x) { return words(x, 0); }
INLINE int to_int_{{ T }}({{ T }} x) { return as_int(x.low); }
INLINE uint to_uint_{{ T }}({{ T }} x) { return x.low; }
INLINE {{ T }} to_{{ "ulong" if signed else "long" }}_{{ T }}({{ T }} x) { return x; }
INLINE int to_index_{{ T }}({{ T }} x) {
  return to_int_{{ T }}(maximum_{{ T }}(minimum_{{ T }}(x, from_int_{{ T }}(INT_MAX)), from_int_{{ T }}({{ "-INT_MAX" if signed else 0 }})));
}

INLINE {{ T }} not_{{ T }}({{ T }} x) { return words(~x.low, ~x.high); }
{% for name, operator in [("and", "&"), ("or", "|"), ("xor", "^")] %}
INLINE {{ T }} {{ name }}_{{ T }}({{ T }} a, {{ T }} b) { return words(a.low {{ operator }} b.low, a.high {{ operator }} b.high); }
{% endfor %}
INLINE {{ T }} shift_left_{{ T }}({{ T }} a, {{ T }} b) { return shifted_up(a, b.high ? 64 : b.low); }
INLINE {{ T }} shift_right_{{ T }}({{ T }} a, {{ T }} b) {
  const {{ T }} fill = from_int_{{ T }}(-is_negative_{{ T }}(a));
  return xor_{{ T }}(shifted_down(xor_{{ T }}(a, fill), b.high ? 64 : b.low), fill);
}

INLINE {{ T }} add_{{ T }}({{ T }} a, {{ T }} b) { return words(a.low + b.low, a.high + b.high + (a.low + b.low < a.low)); }
INLINE {{ T }} subtract_{{ T }}({{ T }} a, {{ T }} b) { return words(a.low - b.low, a.high - b.high - (a.low < b.low)); }
INLINE {{ T }} multiply_{{ T }}({{ T }} a, {{ T }} b) { return words(a.low * b.low, mul_hi(a.low, b.low) + a.low * b.high + a.high * b.low); }
INLINE {{ T }} negate_{{ T }}({{ T }} x) { return subtract_{{ T }}(words(0, 0), x); }
INLINE {{ T }} abs_{{ T }}({{ T }} x) { return is_negative_{{ T }}(x) ? negate_{{ T }}(x) : x; }
INLINE {{ T }} sign_{{ T }}({{ T }} x) { return from_int_{{ T }}(compare_{{ T }}(x, words(0, 0))); }
static {{ T }} divide_{{ T }}({{ T }} a, {{ T }} b) {
  {% if signed %}
  const long size = divide_ulong(abs_long(a), abs_long(b));
  return is_negative_long(a) != is_negative_long(b) ? negate_long(size) : size;
  {% else %}
  if (!is_nonzero_ulong(b)) return b;
  if (!a.high && !b.high) return words(a.low / b.low, 0);
  ulong quotient = words(0, 0);
  for (int bit = 63; bit >= 0; bit--) {
    if (less_ulong(shifted_down(a, bit), b)) continue;
    a = subtract_ulong(a, shifted_up(b, bit));
    quotient = or_ulong(quotient, shifted_up(words(1, 0), bit));
  }
  return quotient;
  {% endif %}
}
INLINE {{ T }} remainder_{{ T }}({{ T }} a, {{ T }} b) {
  return is_nonzero_{{ T }}(b) ? subtract_{{ T }}(a, multiply_{{ T }}(divide_{{ T }}(a, b), b)) : b;
}
INLINE int rounded_up_{{ T }}({{ T }} rest, {{ T }} b) { return is_nonzero_{{ T }}(rest) && is_negative_{{ T }}(rest) != is_negative_{{ T }}(b); }
INLINE {{ T }} modulo_{{ T }}({{ T }} a, {{ T }} b) {
  const {{ T }} rest = remainder_{{ T }}(a, b);
  return rounded_up_{{ T }}(rest, b) ? add_{{ T }}(rest, b) : rest;
}
INLINE {{ T }} floor_divide_{{ T }}({{ T }} a, {{ T }} b) {
  return subtract_{{ T }}(divide_{{ T }}(a, b), from_int_{{ T }}(rounded_up_{{ T }}(remainder_{{ T }}(a, b), b)));
}
static {{ T }} power_{{ T }}({{ T }} a, {{ T }} b) {
  {{ T }} result = words(1, 0);
  if (is_negative_{{ T }}(b) && !equal_{{ T }}(abs_{{ T }}(a), result)) return words(0, 0);
  for (; is_nonzero_{{ T }}(b); b = shifted_down(b, 1), a = multiply_{{ T }}(a, a))
    if (b.low & 1) result = multiply_{{ T }}(result, a);
  return result;
}

/* The top 32 bits are rounded, with any lower ones noted in the last. */
INLINE float to_float_{{ T }}({{ T }} x) {
  const ulong size = abs_{{ T }}(x);
  const uint excess = 32 - clz(size.high), rest = shifted_up(size, 64 - excess).high;
  const float y = convert_float_rte(shifted_down(size, excess).low | (rest != 0)) * as_float((127 + excess) << 23);
  return is_negative_{{ T }}(x) ? -y : y;
}
INLINE {{ T }} saturate_{{ T }}(float x) {
  if (x != x{{ "" if signed else " || x < 0.0f" }}) return words(0, 0);
  if (x >= {{ "0x1p63f" if signed else "0x1p64f" }}) return words(UINT_MAX, {{ "INT_MAX" if signed else "UINT_MAX" }});
  const float size = fmin(fabs(x), {{ "0x1p63f" if signed else "0x1p64f" }}), high = floor(size * 0x1p-32f);
  const {{ T }} y = words((uint)(size - high * 0x1p32f), (uint)high);
  return x < 0.0f ? negate_{{ T }}(y) : y;
}

{% endfor %}
{# Vectors apply the scalar functions lane by lane. #}
{% macro lifted(T, width, names, result, parameters) %}
{% for name in names.split() %}
INLINE {{ vector(result, width) }} {{ name }}_{{ vector(T, width) }}(
    {%- for type in parameters %}{{ vector(type, width) }} x{{ loop.index }}{{ "" if loop.last else ", " }}{% endfor %}) {
  return {{ lanes(each_lane("%s_%s(%s)" % (name, T, ["x1.s#", "x2.s#", "x3.s#"][: parameters | length] | join(", ")), width), result) }};
}
{% endfor %}
{% endmacro %}
{% for width in families | selectattr(0, "in", emulated) | map("last") | unique if width > 1 %}
typedef struct { long {{ names("s", width) | join(", ") }}; } long{{ width }};
typedef long{{ width }} ulong{{ width }};
{% endfor %}
{% for T, width in families if T in emulated and width > 1 %}
{% set V, other = vector(T, width), "ulong" if T == "long" else "long" %}
INLINE {{ V }} splat_{{ V }}({{ T }} x) { return {{ lanes(["x"] * width, T) }}; }
INLINE {{ V }} first_lanes_{{ V }}({{ V }} x, int count, {{ V }} rest) { return {{ lanes(each_lane("# < count ? x.s# : rest.s#", width), T) }}; }
{{ lifted(T, width, "not negate abs sign", T, [T]) -}}
{{ lifted(T, width, "add subtract multiply divide remainder modulo floor_divide power minimum maximum and or xor shift_left shift_right", T, [T, T]) -}}
{{ lifted(T, width, "equal less less_equal", "int", [T, T]) -}}
{{ lifted(T, width, "choose", T, ["int", T, T]) -}}
{{ lifted(T, width, "is_nonzero to_int", "int", [T]) -}}
{% for type in ["uint", "float", other] %}{{ lifted(T, width, "to_" ~ type, type, [T]) }}{% endfor %}
{% for name, type in [("from_int", "int"), ("from_uint", "uint"), ("saturate", "float")] %}{{ lifted(T, width, name, T, [type]) }}{% endfor %}
{% endfor %}
