/* Joins the lists of suppress.cl into rows of (batch, class, box). A piece is one row; the first also writes the count. */
{% from "common/kernel.cl" import kernel with context %}
{{ kernel() }} {
  EACH(row, 0) {
    int total = 0, batch = 0, kind = 0, box = 0;
    for (int line = 0; line < lines; line++) {
      const int taken = {{ read(list, ["line", "box_count"]) }};
      if (row >= total && row < total + taken) {
        batch = line / classes;
        kind = line % classes;
        box = {{ read(list, ["line", "row - total"]) }};
      }
      total += taken;
    }
    if (row == 0) {{ write(count, [], "total") }};
    if (row >= capacity) continue;
    {% for value in ["batch", "kind", "box"] %}
    {{ write(rows, ["row", loop.index0], convert(value, "int", "long", 1)) }};
    {% endfor %}
  }
}
