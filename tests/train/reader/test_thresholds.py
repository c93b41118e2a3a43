from emotone.train._reader.thresholds import cheapest_threshold


def test_a_threshold_leaves_room_on_both_sides_and_falls_as_misses_cost_more():
    assert 0.4 < cheapest_threshold([0.9], [0.1], 1) < 0.6
    wanted, harmless = [0.3, 0.9], [0.05, 0.5]
    assert cheapest_threshold(wanted, harmless, 10) < 0.3 < 0.5 < cheapest_threshold(wanted, harmless, 0.1)
