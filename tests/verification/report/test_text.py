from edgekit.verification.report.text import node_cell


def test_a_table_keeps_short_names_whole_and_the_end_of_long_ones():
    assert node_cell(["conv", "relu"]) == "conv, relu"
    cell = node_cell(["model/" * 100 + "conv", "model/" * 100 + "relu", "add"])
    assert len(cell) <= 72 and "/conv, ..." in cell and cell.endswith("/relu, add")
