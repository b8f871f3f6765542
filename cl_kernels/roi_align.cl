/* RoiAlign. Coordinates are (region, row, column, channel); a piece is one vector of channels in one bin. Samples outside
 * the map count as zeros and are not visited. On a huge map each dispatch takes some rows of samples, and hands on its
 * result. Places are computed with the exactly rounded functions, since a last bit decides what lies inside. */
{% from "common/kernel.cl" import kernel, emit, each_position with context %}
{% set T, combine = vector("float", width), "add" if average else "maximum" %}
{% macro edge(corner) %}subtract_float(multiply_float({{ read(regions, ["i0", corner]) }}, scale), {{ "0.5f" if half_pixel else "0.0f" }}){% endmacro %}
{% macro place(axis) %}add_float(origin{{ axis }}, divide_float(multiply_float(sample{{ axis }} + 0.5f, bin{{ axis }}), samples{{ axis }})){% endmacro %}
{{ kernel() }} {
  #pragma OPENCL FP_CONTRACT OFF
{% call(i) each_position() %}
      const int picture = {{ read_index(batches, ["i0"]) }};
      {% for axis, corner in [(0, 1), (1, 0)] %}
      const float start{{ axis }} = {{ edge(corner) }}, length{{ axis }} = subtract_float({{ edge(corner + 2) }}, start{{ axis }});
      const float bin{{ axis }} = divide_float({{ "length%d" % axis if half_pixel else "fmax(length%d, 1.0f)" % axis }}, extent{{ axis + 1 }});
      const float origin{{ axis }} = add_float(start{{ axis }}, multiply_float(i{{ axis + 1 }}, bin{{ axis }}));
      const int samples{{ axis }} = samples > 0 ? samples : (int)fmin(fmax(ceil(bin{{ axis }}), 0.0f), (float)most_samples);
      int first{{ axis }} = 0, end{{ axis }} = 0;
      for (int sample{{ axis }} = 0; sample{{ axis }} < samples{{ axis }}; sample{{ axis }}++) {
        const float exact = {{ place(axis) }};
        if (!(exact >= -1.0f && exact <= size{{ axis }})) continue;
        first{{ axis }} = end{{ axis }} ? first{{ axis }} : sample{{ axis }};
        end{{ axis }} = sample{{ axis }} + 1;
      }
      {% endfor %}
      const bool any = picture >= 0 && picture < pictures && samples0 > 0 && samples1 > 0 && size0 > 0 && size1 > 0;
      const bool whole = any && end0 - first0 == samples0 && end1 - first1 == samples1;
      {{ T }} result = ({{ T }})({{ "0.0f" if average else "whole ? -INFINITY : 0.0f" }});
      first0 += first_row;
      end0 = any ? min(end0, first0 + row_count) : 0;
      {% for axis in range(2) %}
      for (int sample{{ axis }} = first{{ axis }}; sample{{ axis }} < end{{ axis }}; sample{{ axis }}++) {
        const float near{{ axis }} = fmin(fmax({{ place(axis) }}, 0.0f), (float)(size{{ axis }} - 1));
        const int low{{ axis }} = (int)near{{ axis }}, high{{ axis }} = min(low{{ axis }} + 1, size{{ axis }} - 1);
        const float high{{ axis }}_share = near{{ axis }} - low{{ axis }}, low{{ axis }}_share = 1.0f - high{{ axis }}_share;
      {% endfor %}
        {% for row in ["low0", "high0"] %}{% for column in ["low1", "high1"] %}
        result = {{ combine }}_{{ T }}(result, ({{ T }})({{ row }}_share * {{ column }}_share) * {{ read(x, ["picture", row, column, "i3"], "left") }});
        {% endfor %}{% endfor %}
      }}
      {% if earlier is defined %}
      result = {{ combine }}_{{ T }}(result, {{ read(earlier, i, "left") }});
      {% endif %}
      {% if later is defined %}
      {{ write(later, i, "result", "left") }};
      {% else %}
      {{ emit(i, "divide_%s(result, (%s)((float)max(samples0 * samples1, 1)))" % (T, T) if average else "result") }};
      {% endif %}
{% endcall %}
}
