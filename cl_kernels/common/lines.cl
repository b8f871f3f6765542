{# Kernels that look along whole axes. x has the kept axes k0... and then the reduced ones r0...; a line is one
   position of the kept axes. Vectors lie along the last kept axis, or, with `across`, along the last reduced one.
   A line belongs to one work-item, or with `team` to a work-group along dimension 0. #}
{% set T = vector(accumulator, width) %}
{% set k, r = names("k", kept), names("r", reduced) %}

{% macro each_line() %}
  {% if team %}
  __local {{ T }} shared[{{ team }}];
  const int member = get_local_id(0), members = get_local_size(0), inner = get_global_id(1), outer = get_global_id(2);
  /* Where an executor made the groups smaller, only the first writes. Returning before a barrier breaks PoCL. */
  const bool writes = get_group_id(0) == 0;
  {
  {% else %}
  const int member = 0, members = 1;
  const bool writes = true;
  EACH(outer, 1) EACH(inner, 0) {
  {% endif %}
    {{ unravel("outer", k[:-1], names("extent", kept)) }}
    const int {{ k[-1] }} = inner * {{ 1 if across else width }};
{{ caller() }}
  }
{% endmacro %}

{# Runs the body with `value` at each of this work-item's steps in a range of the line. #}
{% macro each_element(start="0", stop="steps") %}
    for (int step = {{ start }} + member; step < {{ stop }}; step += members) {
      {{ unravel("step", r[:-1] + ["last"], names("steps", reduced)) }}
      const int {{ r[-1] }} = last * {{ width if across else 1 }};
      const int left = {{ "last_extent - " ~ r[-1] if across else "extent%d - %s" % (kept - 1, k[-1]) }};
      const {{ T }} value = {{ convert(read(x, k + r, "left"), x.type, accumulator, width) }};
{{ caller() }}
    }
{% endmacro %}

{# Declares `result`: `function` over the line's `term`s. Sums are taken in blocks, which keeps long ones accurate. #}
{% macro fold(result, function, identity, term) %}
    {{ T }} {{ result }} = ({{ T }})({{ identity }});
    for (int start = 0; start < steps; start += 256 * members) {
      const int stop = min(steps, start + 256 * members);
      {{ T }} part = ({{ T }})({{ identity }});
      {% call each_element("start", "stop") %}
      part = {{ function }}_{{ T }}(part, {{ "first_lanes_%s(%s, left, (%s)(%s))" % (T, term, T, identity) if ragged else term }});
      {% endcall %}
      {{ result }} = {{ function }}_{{ T }}({{ result }}, part);
    }
    {% for lanes in {1: [], 4: ["2301", "1032"], 8: ["45670123", "23016745", "10325476"]}[width] if across %}
    {{ result }} = {{ function }}_{{ T }}({{ result }}, {{ result }}.s{{ lanes }});
    {% endfor %}
    {% if team %}
    shared[member] = {{ result }};
    barrier(CLK_LOCAL_MEM_FENCE);
    {{ result }} = shared[0];
    for (int other = 1; other < members; other++) {{ result }} = {{ function }}_{{ T }}({{ result }}, shared[other]);
    barrier(CLK_LOCAL_MEM_FENCE);
    {% endif %}
{% endmacro %}
