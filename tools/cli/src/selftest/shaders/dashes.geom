#version 450
layout(points) in;
layout(line_strip, max_vertices = 128) out;

void emit(int column, vec2 within) {
    gl_Position = vec4((vec2(column, gl_PrimitiveIDIn / 8) + within) / 20.0 - 1.0, 0.0, 1.0);
    EmitVertex();
}

void main() {
    int columns = gl_PrimitiveIDIn % 8 == 7 ? gl_PrimitiveIDIn / 8 + 1 : 0;
    for (int column = 0; column < columns; column++) {
        emit(column, vec2(0.1, 0.5));
        emit(column, vec2(1.1, 0.5));
        EndPrimitive();
    }
}
