// A matrix product, in tiles that a workgroup shares.

override order: u32;

@group(0) @binding(0) var<storage> left: array<f32>;
@group(0) @binding(1) var<storage> right: array<f32>;
@group(0) @binding(2) var<storage, read_write> product: array<f32>;

var<workgroup> tiles: array<array<vec2f, 8>, 8>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) cell: vec3u, @builtin(local_invocation_id) own: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < order; start += 8u) {
        tiles[own.y][own.x] =
            vec2(left[cell.y * order + start + own.x], right[(start + own.y) * order + cell.x]);
        workgroupBarrier();
        for (var k = 0u; k < 8u; k++) {
            sum += tiles[own.y][k].x * tiles[k][own.x].y;
        }
        workgroupBarrier();
    }
    product[cell.y * order + cell.x] = sum;
}
