{# Arithmetic that is rounded to the nearest float on every device, since a Floor, a cast or a comparison after it turns
   a last bit into a whole step. OpenCL lets a quotient or a root be 3 or 4 ulp off, and an embedded profile round toward
   zero. So the device's result is an estimate, which its exact remainder corrects. A remainder is small, so 32 bits that
   wrap hold it. Denormals are left to the device, which may have none. #}
{% macro bits(x) %}JOIN(as_, BITS)({{ x }}){% endmacro %}
{% macro whole(x) %}JOIN(as_, INT)({{ x }}){% endmacro %}
{% if not divides_exactly %}
INLINE INT FUNCTION(exponent)(T x) { return ({{ whole("x") }} >> (INT)(23)) & (INT)(255); }
INLINE BITS FUNCTION(mantissa)(T x) { return ({{ bits("x") }} & (BITS)(0x7fffffu)) | (BITS)(0x800000u); }
INLINE MASK FUNCTION(is_normal)(T x) { return {{ bits("FUNCTION(exponent)(x) - (INT)(1)") }} < (BITS)(254u); }
INLINE T FUNCTION(compose)(INT exponent, BITS mantissa) { return JOIN(as_, T)(({{ bits("exponent - (INT)(1)") }} << (BITS)(23)) + mantissa); }
{% endif %}

{% if may_truncate %}
#ifdef __EMBEDDED_PROFILE__
INLINE T FUNCTION(step_out)(T x) { return JOIN(as_, T)({{ bits("x") }} + (BITS)(1u)); }
INLINE MASK FUNCTION(is_odd)(T x) { return ({{ bits("x") }} & (BITS)(1u)) != (BITS)(0u); }
INLINE T FUNCTION(add)(T a, T b) {
  const MASK first = FUNCTION(abs)(a) > FUNCTION(abs)(b);
  const T large = first ? a : b, small = first ? b : a, sum = a + b, next = FUNCTION(step_out)(sum);
  const T sign = FUNCTION(signed_like)((T)(1.0f), sum), lost = (small - (sum - large)) * sign;
  const T gained = FUNCTION(abs)(sum) == (T)(FLT_MAX) ? (T)(0x1p103f) : ((next - large) - small) * sign;
  return lost > (T)(0.0f) && (lost > gained || (lost == gained && FUNCTION(is_odd)(sum))) ? next : sum;
}
INLINE T FUNCTION(multiply)(T a, T b) {
  const T product = a * b;
  const INT shift = FUNCTION(exponent)(product) - FUNCTION(exponent)(a) - FUNCTION(exponent)(b) + (INT)(150);
  const INT lost = {{ whole("FUNCTION(mantissa)(a) * FUNCTION(mantissa)(b) - (FUNCTION(mantissa)(product) << %s)" % bits("shift")) }};
  const INT tie = (INT)(1) << (shift - (INT)(1));
  const MASK overflows = FUNCTION(abs)(a * (T)(0.5f) * b) >= (T)(0x1p127f);
  const MASK normal = FUNCTION(is_normal)(a) && FUNCTION(is_normal)(b) && FUNCTION(is_normal)(product);
  return normal && (overflows || lost > tie || (lost == tie && FUNCTION(is_odd)(product))) ? FUNCTION(step_out)(product) : product;
}
INLINE T FUNCTION(subtract)(T a, T b) { return FUNCTION(add)(a, -b); }
#else
{% endif %}
INLINE T FUNCTION(add)(T a, T b) { return a + b; }
INLINE T FUNCTION(subtract)(T a, T b) { return a - b; }
INLINE T FUNCTION(multiply)(T a, T b) { return a * b; }
{% if may_truncate %}
#endif
{% endif %}

{% if divides_exactly %}
INLINE T FUNCTION(divide)(T a, T b) { return a / b; }
INLINE T FUNCTION(sqrt)(T x) { return sqrt(x); }
{% else %}
/* Neither a quotient nor a root of floats is ever a tie. */
INLINE T FUNCTION(divide)(T a, T b) {
  const BITS divisor = FUNCTION(mantissa)(b);
  const MASK smaller = FUNCTION(mantissa)(a) < divisor;
  const BITS dividend = smaller ? FUNCTION(mantissa)(a) << (BITS)(1) : FUNCTION(mantissa)(a);
  const INT exponent = FUNCTION(exponent)(a) - FUNCTION(exponent)(b) + (smaller ? (INT)(126) : (INT)(127));
  const T inverse = (T)(1.0f) / JOIN(convert_, T)({{ whole("divisor") }});
  BITS quotient = {{ bits("JOIN(convert_, INT)(JOIN(convert_, T)(%s) * inverse * (T)(0x1p23f))" % whole("dividend")) }};
  quotient += {{ bits("JOIN(convert_, INT)(JOIN(convert_, T)(%s) * inverse)" % whole("(dividend << (BITS)(23)) - quotient * divisor")) }};
  const INT twice_rest = {{ whole("((dividend << (BITS)(23)) - quotient * divisor) << (BITS)(1)") }};
  quotient += {{ bits("FUNCTION(truth)(twice_rest > %s) - FUNCTION(truth)(twice_rest < -%s)" % (whole("divisor"), whole("divisor"))) }};
  const T size = exponent > (INT)(254) ? (T)(INFINITY) : FUNCTION(compose)(exponent, quotient);
  const T exact = FUNCTION(signed_like)(size, JOIN(as_, T)({{ bits("a") }} ^ {{ bits("b") }}));
  return FUNCTION(is_normal)(a) && FUNCTION(is_normal)(b) && exponent > (INT)(0) ? exact : a / b;
}
INLINE T FUNCTION(sqrt)(T x) {
  const BITS digits = FUNCTION(mantissa)(x) << {{ bits("~FUNCTION(exponent)(x) & (INT)(1)") }}, square = digits << (BITS)(23);
  const T rough = sqrt(JOIN(convert_, T)({{ whole("digits") }}) * (T)(0x1p23f));
  BITS root = {{ bits("JOIN(convert_, INT)(rough)") }};
  root += {{ bits("JOIN(convert_, INT)(JOIN(convert_, T)(%s) / (rough + rough))" % whole("square - root * root")) }};
  const INT rest = {{ whole("square - root * root") }};
  root += {{ bits("FUNCTION(truth)(rest > %s) - FUNCTION(truth)(rest <= -%s)" % (whole("root"), whole("root"))) }};
  const T exact = FUNCTION(compose)((FUNCTION(exponent)(x) + (INT)(127)) >> (INT)(1), root);
  return FUNCTION(is_normal)(x) && x > (T)(0.0f) ? exact : sqrt(x);
}
{% endif %}
