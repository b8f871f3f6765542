/* Goes before every program of the lax driver, and makes PoCL on x86-64 do what OpenCL allows and phones do.
 *
 * Full profile: a quotient is a product with the reciprocal, a root is one with the inverse root, and there are no
 * denormals. Embedded profile: arithmetic, conversions and stores of half also round toward zero, and `long` is missing. */
#define LAX static __attribute__((overloadable, noinline))
#define WIDTHS(DEFINE, ...) DEFINE(, __VA_ARGS__) DEFINE(2, __VA_ARGS__) DEFINE(4, __VA_ARGS__) DEFINE(8, __VA_ARGS__)

/* Values of MXCSR. */
#define NEAREST 0x9fc0
#ifdef __EMBEDDED_PROFILE__
#define OWN_ROUNDING 0xffc0
#else
#define OWN_ROUNDING NEAREST
#endif
#define ROUND(mode, ...) { const int word = mode; __asm__ volatile("ldmxcsr %[word]" : __VA_ARGS__ : [word] "m"(word) : "memory"); }
#define START_KERNEL ROUND(OWN_ROUNDING, )

/* PoCL's own functions were written for rounding to nearest. */
#define SHIELDED(type, call) { ROUND(NEAREST, "+m"(a), "+m"(b)) type y = call; ROUND(OWN_ROUNDING, "+m"(y)) return y; }
#define UNARY(n, name, own) LAX float##n name(float##n a) { int b = 0; SHIELDED(float##n, own(a)) }
#define BINARY(n, name, own) LAX float##n name(float##n a, float##n b) SHIELDED(float##n, own(a, b))
@SHIELDS@

#define ROOT(n, unused) LAX float##n lax_root(float##n x) { \
    const float##n root = sqrt(x); return x > 0.0f && x < INFINITY ? x * (1.0f / root) : root; }
WIDTHS(ROOT, )
#undef sqrt
#define sqrt lax_root

/* A huge divisor is scaled first, since its reciprocal would be flushed. */
#define DIVIDE(n, unused) LAX float##n lax_divide(float##n a, float##n b) { \
    const float##n scale = fabs(b) > 0x1p96f ? (float##n)(0x1p-32f) : (float##n)(1.0f); \
    return a * (1.0f / (b * scale)) * scale; }
#define DIVIDE_WHOLE(n, type) \
  static inline __attribute__((overloadable)) type##n lax_divide(type##n a, type##n b) { return a / b; }
WIDTHS(DIVIDE, ) WIDTHS(DIVIDE_WHOLE, int) WIDTHS(DIVIDE_WHOLE, uint) WIDTHS(DIVIDE_WHOLE, long) WIDTHS(DIVIDE_WHOLE, ulong)
#define QUOTIENT(a, b) ({ \
    const __auto_type lax_a = (a); const __auto_type lax_b = (b); \
    lax_divide((__typeof__(lax_a / lax_b))lax_a, (__typeof__(lax_a / lax_b))lax_b); })

#ifdef __EMBEDDED_PROFILE__
#define CONVERT(n, type) \
  LAX float##n lax_convert(type##n a) { int b = 0; SHIELDED(float##n, convert_float##n(a)) }
WIDTHS(CONVERT, int) WIDTHS(CONVERT, uint)
@EMBEDDED@

LAX void lax_write(__write_only image2d_t image, int2 place, float4 x) {
  ushort4 bits;
  vstorea_half4_rtz(x, 0, (half *)&bits);
  write_imagef(image, place, get_image_channel_data_type(image) == CLK_HALF_FLOAT ? vloada_half4(0, (half *)&bits) : x);
}
#undef write_imagef
#define write_imagef lax_write

#pragma GCC poison long long2 long4 long8 ulong ulong2 ulong4 ulong8
#endif
