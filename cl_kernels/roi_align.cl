/* RoiAlign. Coordinates are (region, row, column, channel); a piece is one vector of channels in one bin. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{% set T = vector("float", width) %}
{{ kernel() }} {
  #pragma OPENCL FP_CONTRACT OFF
{% call(i) each_position() %}
      const {{ batches.type }} picture = {{ read(batches, ["i0"]) }};
      {% for axis, corner in [(0, 1), (1, 0)] %}
      const float start{{ axis }} = {{ read(regions, ["i0", corner]) }} * scale - {{ "0.5f" if half_pixel else "0.0f" }};
      const float length{{ axis }} = {{ read(regions, ["i0", corner + 2]) }} * scale - {{ "0.5f" if half_pixel else "0.0f" }} - start{{ axis }};
      const float bin{{ axis }} = {{ "length%d" % axis if half_pixel else "fmax(length%d, 1.0f)" % axis }} / extent{{ axis + 1 }};
      const int samples{{ axis }} = samples > 0 ? samples : (int)fmin(fmax(ceil(bin{{ axis }}), 0.0f), (float)most_samples);
      {% endfor %}
      const bool any = picture >= 0 && picture < pictures && samples0 > 0 && samples1 > 0 && size0 > 0 && size1 > 0;
      {{ T }} result = ({{ T }})(any ? {{ "0.0f" if average else "-INFINITY" }} : 0.0f);
      {% for axis in range(2) %}
      for (int sample{{ axis }} = 0; any && sample{{ axis }} < samples{{ axis }}; sample{{ axis }}++) {
        const float exact{{ axis }} = start{{ axis }} + i{{ axis + 1 }} * bin{{ axis }} + (sample{{ axis }} + 0.5f) * bin{{ axis }} / samples{{ axis }};
        const bool inside{{ axis }} = exact{{ axis }} >= -1.0f && exact{{ axis }} <= size{{ axis }};
        const float near{{ axis }} = fmin(fmax(exact{{ axis }}, 0.0f), (float)(size{{ axis }} - 1));
        const int low{{ axis }} = (int)near{{ axis }}, high{{ axis }} = min(low{{ axis }} + 1, size{{ axis }} - 1);
        const float high{{ axis }}_share = near{{ axis }} - low{{ axis }}, low{{ axis }}_share = 1.0f - high{{ axis }}_share;
      {% endfor %}
        {% for row in ["low0", "high0"] %}{% for column in ["low1", "high1"] %}
        result = {{ "add" if average else "maximum" }}_{{ T }}(result, inside0 && inside1
            ? ({{ T }})({{ row }}_share * {{ column }}_share) * {{ read(x, ["(int)picture", row, column, "i3"], "left") }} : ({{ T }})(0.0f));
        {% endfor %}{% endfor %}
      }}
      {{ emit(i, "result / (%s)((float)max(samples0 * samples1, 1))" % T if average else "result") }};
{% endcall %}
}
