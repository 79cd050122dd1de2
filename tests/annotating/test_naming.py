import pytest

from workbench.annotating.naming import NameParts, differing_parts


def test_parts_become_labels_and_a_name_that_does_not_line_up_gets_none():
    parts = NameParts(["2024/siteA_F_02.jpg", "2025/siteB-M-11.JPG", "2025/siteB_12.jpg", "siteC_x_F_01.jpg"])
    assert parts.labels(["year", "site", " sex ", ""]) == {
        "2024/siteA_F_02.jpg": {"year": "2024", "site": "siteA", "sex": "F"},
        "2025/siteB-M-11.JPG": {"year": "2025", "site": "siteB", "sex": "M"},
    }
    assert parts.others == ["2025/siteB_12.jpg", "siteC_x_F_01.jpg"]


def test_names_are_cut_where_the_user_says():
    assert NameParts(["a.b^F02.png"], "^]", at_digits=True).parts == {"a.b^F02.png": ["a.b", "F", "02"]}
    assert NameParts(["a_b.png"], "").parts == {"a_b.png": ["a_b"]}
    assert NameParts(["a_b_c.png"]).labels(["id", "", "id"]) == {"a_b_c.png": {"id": "a_c"}}


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["siteA_F_02.jpg", "siteB_M_12.jpg"], ["A_F_02", "B_M_12"]),
        (["day/wing_101_left.png", "day/wing_111_left.png"], ["101", "111"]),
        (["only.png"], ["only"]),
        (["a.png", "aa.png"], ["a", "aa"]),
    ],
)
def test_captions_keep_the_part_that_differs(names, short):
    assert list(differing_parts(names).values()) == short
