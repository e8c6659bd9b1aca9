//! Coverage against pictures worked out from the fill rules.

use super::*;

const AREA: Rect = Rect { x0: 0, y0: 0, x1: 6, y1: 4 };

fn vertex(x: f32, y: f32) -> Vertex {
    Vertex { x, y, z: 0.0, inverse_w: 1.0 }
}

fn picture(shape: Option<Shape>) -> Vec<String> {
    let shape = shape.unwrap();
    let rows = shape.cover(shape.bounds, PIXEL_CENTRE);
    let line = |row: &u32| (0..6).map(|x| if row >> x & 1 != 0 { '#' } else { '.' }).collect();
    rows[..4].iter().map(line).collect()
}

#[test]
fn top_and_left_edges_own_the_samples_on_them() {
    let [a, b, c, d] = [vertex(0.5, 0.5), vertex(3.5, 0.5), vertex(3.5, 3.5), vertex(0.5, 3.5)];
    assert_eq!(picture(Shape::triangle([a, b, c], AREA)), ["###...", ".##...", "..#...", "......"]);
    assert_eq!(picture(Shape::triangle([a, d, c], AREA)), ["......", "#.....", "##....", "......"]);
}

#[test]
fn far_vertices_leave_no_gap_or_overlap() {
    let (a, c) = (vertex(-3e12, -2e12), vertex(3e12, 2e12));
    let [upper, lower] = [vertex(3e12, -2e12), vertex(-3e12, 2e12)]
        .map(|corner| Shape::triangle([a, corner, c], AREA).unwrap().cover(AREA, PIXEL_CENTRE));
    for (upper, lower) in upper.iter().zip(lower).take(4) {
        assert_eq!((upper ^ lower, upper & lower), (0b11_1111, 0));
    }
}

#[test]
fn a_vertex_behind_the_eye_opens_the_triangle_away_from_its_projection() {
    let behind = Vertex { inverse_w: -1.0, ..vertex(3.0, 0.0) };
    let shape = Shape::triangle([vertex(2.0, 2.0), vertex(4.0, 2.0), behind], AREA);
    assert!(!shape.as_ref().unwrap().counter_clockwise);
    assert_eq!(picture(shape), ["......", "......", "..##..", ".####."]);
}

#[test]
fn an_aliased_line_omits_the_diamond_that_it_ends_in() {
    let line = |from, to| picture(Shape::line([from, to], 1.0, LineStyle::Aliased, AREA));
    let (left, right) = (vertex(0.6, 1.5), vertex(4.6, 1.5));
    assert_eq!(line(left, right)[1], "####..");
    assert_eq!(line(right, left)[1], ".####.");
}

#[test]
fn half_a_pixel_covers_half_of_the_fine_grid() {
    let line =
        Shape::line([vertex(0.0, 1.0), vertex(6.0, 1.0)], 1.0, LineStyle::Rectangle, AREA).unwrap();
    let [above, below] = [0, 1].map(|y| line.samples_in([2, y], &D3D_16X_GRID));
    assert_eq!((above.count_ones(), above ^ below), (8, 0xffff));
}

#[test]
fn a_point_is_a_square_with_coordinates_across_it() {
    let shape = Shape::point(vertex(2.0, 2.0), 2.0, AREA);
    assert_eq!(shape.as_ref().unwrap().weights.map(|w| w.at([1.5, 2.5])), [0.25, 0.75]);
    assert_eq!(picture(shape), ["......", ".##...", ".##...", "......"]);
}
