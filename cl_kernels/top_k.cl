/* One pass of a merge sort that keeps only the best `count` of each run. Runs are lists of positions along x's last
 * axis; those of the first pass have one each. A piece is one entry (dimension 0) of one line (dimension 1): its place
 * in the merged run is the number of entries that go before it, found by a binary search in each of `fan` runs.
 * With `lengths`, only so many entries of each line are in use. */
{% from "common/kernel.cl" import kernel with context %}
{% set i = names("i", rank) %}
{% macro entry(run, place) %}{{ read(runs, ["line", "%s * kept + %s" % (run, place)]) if runs is defined else run }}{% endmacro %}
{{ kernel() }} {
  EACH(line, 1) EACH(slot, 0) {
    {{ unravel("line", i, names("extent", rank)) }}
    const int length = {{ read(lengths, ["line"]) if lengths is defined else "capacity" }};
    const int own = slot / kept, place = slot % kept, merged_run = own / fan;
    if (place >= length - own * covered) continue;
    const int position = {{ entry("own", "place") }};
    const {{ x.type }} value = {{ read(x, i + ["position"]) }};
    int ahead = 0;
    for (int run = merged_run * fan; run < min((merged_run + 1) * fan, run_count) && ahead < count; run++) {
      int low = 0, high = min(kept, length - run * covered);
      while (low < high) {
        const int middle = (low + high) / 2, other_position = {{ entry("run", "middle") }};
        const {{ x.type }} other = {{ read(x, i + ["other_position"]) }};
        const bool same = {{ holds("other", "==", "value", x.type) }} || ({{ is_nan("other", x.type) }} && {{ is_nan("value", x.type) }});
        if (same ? other_position < position : {{ holds("other", ">" if largest else "<", "value", x.type) }} || {{ is_nan("other" if largest else "value", x.type) }}) low = middle + 1;
        else high = middle;
      }
      ahead += low;
    }
    if (ahead >= count) continue;
    {% if merged is defined %}
    {{ write(merged, ["line", "merged_run * merged_kept + ahead"], "position") }};
    {% else %}
    {{ write(values, i + ["ahead"], "value") }};
    {{ write(positions, i + ["ahead"], convert("position", "int", "long", 1)) }};
    {% endif %}
  }
}
