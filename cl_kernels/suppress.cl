/* Non-maximum suppression in one dispatch, for a CPU or for few boxes. A piece is one class (dimension 0) of one batch
 * (dimension 1). It lists the boxes that score enough, then takes the best and drops what overlaps it, again and again.
 * Taken boxes collect at the front of the list, and their number goes into its last entry. */
{% from "common/kernel.cl" import kernel with context %}
{% from "common/boxes.cl" import corners, compare with context %}
{% macro listed(place) %}{{ read(list, ["batch", "kind", place]) }}{% endmacro %}
{% macro put(place, value) %}{{ write(list, ["batch", "kind", place], value) }}{% endmacro %}
{{ kernel() }} {
  #pragma OPENCL FP_CONTRACT OFF
  EACH(batch, 1) EACH(kind, 0) {
    int end = 0, taken = 0;
    for (int box = 0; box < box_count; box++)
      if ({{ read(scores, ["batch", "kind", "box"]) }} > score_threshold) { {{ put("end", "box") }}; end++; }
    for (; taken < min(end, per_class); taken++) {
      int place = taken, best = {{ listed("taken") }};
      float best_score = {{ read(scores, ["batch", "kind", "best"]) }};
      for (int other = taken + 1; other < end; other++) {
        const int box = {{ listed("other") }};
        const float score = {{ read(scores, ["batch", "kind", "box"]) }};
        if (score > best_score || (score == best_score && box < best)) { place = other; best = box; best_score = score; }
      }
      {{ put("place", listed("taken")) }};
      {{ put("taken", "best") }};
{{ corners("a", "best") }}
      int kept = taken + 1;
      for (int other = taken + 1; other < end; other++) {
        const int box = {{ listed("other") }};
{{ compare("box") }}
        if (!overlapping) { {{ put("kept", "box") }}; kept++; }
      }
      end = kept;
    }
    {{ put("box_count", "taken") }};
  }
}
