/* Random numbers from Philox4x32-10, as the Random operator defines them. A piece is four elements of a flat tensor. */
{% from "common/kernel.cl" import kernel with context %}
{{ kernel() }} {
  EACH(piece, 0) {
    uint4 words = (uint4)((uint)piece, 0u, (uint){{ read(draw, []) }}, 0u);
    uint2 key = (uint2)(seed_low, seed_high);
    for (int pass = 0; pass < 10; pass++, key += (uint2)(0x9e3779b9u, 0xbb67ae85u))
      words = (uint4)(mul_hi(0xcd9e8d57u, words.z) ^ words.y ^ key.x, 0xcd9e8d57u * words.z,
                      mul_hi(0xd2511f53u, words.x) ^ words.w ^ key.y, 0xd2511f53u * words.x);
    float4 value = convert_float4(words >> (uint4)(8)) * (float4)(0x1p-24f);
    {% if normal %}
    const float2 radius = sqrt((float2)(-2.0f) * log(value.even + (float2)(0x1p-24f))), angle = value.odd * (float2)(2.0f);
    const float2 cosine = radius * cospi(angle), sine = radius * sinpi(angle);
    value = (float4)(cosine.x, sine.x, cosine.y, sine.y);
    {% endif %}
    {{ write(y, ["piece * 4"], "value", "size - piece * 4") }};
  }
}
