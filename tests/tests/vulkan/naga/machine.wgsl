// A stack machine: switches, early returns, pointers to locals and arrays indexed at run time.

struct Machine {
    stack: array<vec2i, 6>,
    top: u32,
}

@group(0) @binding(0) var<storage, read> code: array<u32>;
@group(0) @binding(1) var<storage, read_write> results: array<vec2i>;

const PRIMES = array(2, 3, 5, 7, 11, 13, 17, 19);

fn push(machine: ptr<function, Machine>, value: vec2i) {
    (*machine).top = ((*machine).top + 1u) % 6u;
    (*machine).stack[(*machine).top] = value;
}

fn evaluate(start: u32) -> vec2i {
    var machine: Machine;
    var at = start;
    loop {
        let word = code[at % arrayLength(&code)];
        let value = machine.stack[machine.top];
        switch word >> 29u {
            case 0u, 1u: { push(&machine, (vec2i(i32(word)) >> vec2(3u, 17u)) + value.yx); }
            case 2u: { push(&machine, vec2i(i32(word)) / value); }
            case 3u: {
                if (word & 7u) == 0u { return value; }
                continue;
            }
            case 4u: { push(&machine, extractBits(value, word & 63u, 9u) + firstLeadingBit(value)); }
            case 5u: { machine.stack[word % 6u][word & 1u] = dot(value, vec2(PRIMES[word % 8u], 1)); }
            default: { push(&machine, countLeadingZeros(value) * i32(reverseBits(word) + at)); }
        }
        continuing {
            at++;
            break if at == start + 24u;
        }
    }
    return machine.stack[0] + machine.stack[3] + machine.stack[machine.top];
}

@compute @workgroup_size(8, 4)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let index = group.x * 32u + lane;
    results[index] = evaluate(index * 5u);
}
