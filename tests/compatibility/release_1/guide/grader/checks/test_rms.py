def test_rms_norm_scales_each_row(expect, draw):
    expect.rms_norm(draw.values(*draw.sizes(2, 3)))
    expect.rms_norm(draw.values(*draw.sizes(2, 3, 4)))
