//! Graphs that neither glslang nor the random programs make.

use embla_compiler::ir::{Op, Scope};
use embla_compiler::spirv::{ErrorKind, Request, translate};

use crate::{assembly, only_shader, run};

fn results(body: &str, inputs: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let shader = only_shader(&assembly("", &format!("%n = OpLoad %u32 %word\n{body}")));
    inputs.into_iter().map(|input| run(&shader, 1, &[input])[0]).collect()
}

#[test]
fn a_loop_of_one_block_swaps_its_phis_at_once() {
    let fibonacci = "OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %u32 %c0 %start %b %loop
        %b = OpPhi %u32 %c1 %start %sum %loop
        %i = OpPhi %u32 %c0 %start %next %loop
        %sum = OpIAdd %u32 %a %b
        %next = OpIAdd %u32 %i %c1
        %more = OpULessThan %bool %i %n
        OpLoopMerge %done %loop None
        OpBranchConditional %more %loop %done
        %done = OpLabel
        OpStore %word %a
        OpReturn";
    assert_eq!(results(fibonacci, 0..8), [0, 1, 1, 2, 3, 5, 8, 13]);
}

#[test]
fn a_value_outlives_its_arm_if_the_other_returns() {
    let body = "%small = OpULessThan %bool %n %c2
        OpSelectionMerge %merge None
        OpBranchConditional %small %leave %stay
        %leave = OpLabel
        OpReturn
        %stay = OpLabel
        %square = OpIMul %u32 %n %n
        OpBranch %merge
        %merge = OpLabel
        OpStore %word %square
        OpReturn";
    assert_eq!(results(body, 0..4), [0, 1, 4, 9]);
}

/// As LLVM writes a kernel: no merge instructions, and blocks that several arms share.
#[test]
fn a_reducible_graph_needs_no_merge_instructions() {
    let collatz = "OpBranch %head
        %head = OpLabel
        %x = OpPhi %u32 %n %start %half %even %half %skip %grown %odd
        %steps = OpPhi %u32 %c0 %start %counted %even %counted %skip %counted %odd
        %counted = OpIAdd %u32 %steps %c1
        %half = OpShiftRightLogical %u32 %x %c1
        %low = OpBitwiseAnd %u32 %x %c1
        OpSwitch %x %test 1 %done 2 %skip
        %test = OpLabel
        %is_odd = OpIEqual %bool %low %c1
        OpBranchConditional %is_odd %odd %even
        %odd = OpLabel
        %twice = OpIAdd %u32 %x %x
        %thrice = OpIAdd %u32 %twice %x
        %grown = OpIAdd %u32 %thrice %c1
        OpBranch %head
        %even = OpLabel
        %is_zero = OpIEqual %bool %x %c0
        OpBranchConditional %is_zero %done %head
        %skip = OpLabel
        OpBranch %head
        %done = OpLabel
        OpStore %word %steps
        OpReturn";
    assert_eq!(results(collatz, [0, 1, 2, 3, 6, 27]), [0, 0, 1, 7, 8, 111]);
}

/// Invocations leave the loops in different rounds, and must meet again before the barrier.
#[test]
fn what_follows_undeclared_loops_is_outside_them() {
    let body = "%n = OpLoad %u32 %word
        OpBranch %outer
        %outer = OpLabel
        %i = OpPhi %u32 %c0 %start %next %latch
        OpBranch %inner
        %inner = OpLabel
        %j = OpPhi %u32 %i %outer %next %step
        %found = OpIEqual %bool %j %n
        OpBranchConditional %found %early %step
        %step = OpLabel
        %next = OpIAdd %u32 %j %c1
        %again = OpULessThan %bool %next %c2
        OpBranchConditional %again %inner %latch
        %latch = OpLabel
        %more = OpULessThan %bool %next %c4
        OpBranchConditional %more %outer %done
        %early = OpLabel
        %twice = OpIAdd %u32 %j %j
        OpBranch %done
        %done = OpLabel
        %result = OpPhi %u32 %twice %early %c1 %latch
        OpControlBarrier %c2 %c2 %c0
        OpStore %word %result
        OpReturn";
    let shader = only_shader(&assembly("", body));
    let last = |op| shader.insts.iter().rposition(|inst| inst.op == op).unwrap();
    assert!(last(Op::EndLoop) < last(Op::Barrier(Scope::Workgroup)), "{shader}");
    assert_eq!([0, 1, 2, 3, 4].map(|n| run(&shader, 1, &[n])[0]), [0, 2, 4, 6, 1]);
}

#[test]
fn a_loop_with_two_ways_in_is_refused() {
    let body = "%n = OpLoad %u32 %word
        %c = OpIEqual %bool %n %c0
        OpBranchConditional %c %a %b
        %a = OpLabel
        OpBranch %b
        %b = OpLabel
        OpBranch %a";
    let error = translate(&assembly("", body), &Request::default()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unsupported, "{error}");
}
