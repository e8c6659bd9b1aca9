//! Threads that part, wait for each other and share memory.

use super::*;
use crate::fault::Cause;
use crate::shader::{Counts, POISON};
use crate::timing::{ARITHMETIC_LATENCY, LOAD_STORE_LATENCY};

fn branch_if(condition: ScalarInst, target: i32) -> Body {
    alu!(smul: condition, branch: branch(BranchOp::Conditional, Condition::True, target))
}

fn test(op: AluOp, register: u8, constant: u16) -> ScalarInst {
    scalar(op, (reg::CONDITION, 3), (register, 0), constant)
}

fn shared(word: LdStWord) -> LdStWord {
    word.with_arg_reg(LdStReg::LocalStorage).with_arg_component(2).with_wide(true)
}

fn indexed(word: LdStWord, index: LdStReg) -> LdStWord {
    word.with_index_reg(index).with_index_format(IndexFormat::U32).with_index_shift(2)
}

#[test]
fn each_thread_loops_its_own_number_of_times() {
    let mut bench = Bench::new(Stage::Vertex);
    let shader = [
        input(0, 0),
        alu!(vmul: mov(1, 23)),
        branch_if(test(AluOp::IEq, 0, 0), 4),
        alu!(
            vmul: vector(AluOp::IAdd, 1, XYZW, 1, 0),
            smul: scalar(AluOp::ISub, (0, 0), (0, 0), 1),
            branch: branch(BranchOp::Conditional, Condition::Always, 2)
        ),
        alu!(vmul: mov(26, 1)),
        output(),
    ];
    let counts = bench.run(&shader).unwrap();
    for n in 0..LANES as u32 {
        assert_eq!(bench.output(n as usize)[..2], [10 + n * (n + 1) / 2, 20 + n * n]);
    }
    let Counts { arithmetic, load_store, texture, .. } = counts;
    assert_eq!([arithmetic, load_store, texture], [3 * 64 + 63 * 64, 2 * 64, 0]);
    // The last thread turns 63 times, through two bundles.
    assert_eq!(counts.longest_thread, (3 + 2 * 63) * ARITHMETIC_LATENCY + 2 * LOAD_STORE_LATENCY);
}

#[test]
fn a_barrier_lets_a_workgroup_see_only_its_own_shared_memory() {
    let barrier = TexWord::new().with_op(TexOp::Barrier).with_helpers(HelperMode::Execute);
    for size in [5, 100] {
        let mut bench = Bench::new(Stage::Compute);
        let buffer = bench.memory.add_buffer(&[0; 2048]);
        (bench.workgroup, bench.workgroups) = ([size, 1, 1], vec![[0; 3], [1, 0, 0], [2, 0, 0]]);
        let shader = [
            alone(access(LdStOp::Mov, 26).with_arg_reg(LdStReg::GlobalId)),
            alone(indexed(shared(access(LdStOp::St32, 0)), LdStReg::LocalId)),
            Body::Texture(barrier),
            alone(indexed(shared(access(LdStOp::Ld32, 26)), LdStReg::LocalId).with_offset(4)),
            alu!(vmul: mov(27, reg::CONSTANT), constants: u128::from(buffer).to_le_bytes()),
            alone(
                indexed(access(LdStOp::St32, 0), LdStReg::GlobalId)
                    .with_arg_reg(LdStReg::R27)
                    .with_wide(true),
            ),
        ];
        bench.run(&shader).unwrap();
        for id in 0..3 * size {
            let neighbour = if (id + 1).is_multiple_of(size) { POISON } else { id + 1 };
            assert_eq!(bench.memory.read(buffer + 4 * u64::from(id)), Ok(neighbour), "thread {id}");
        }
    }
}

#[test]
fn a_spin_lock_lets_every_thread_through() {
    let mut bench = Bench::new(Stage::Compute);
    let buffer = bench.memory.add_buffer(&[0; 8]);
    bench.workgroup = [70, 1, 1];
    let global = |op, register| access(op, register).with_arg_reg(LdStReg::R27).with_wide(true);
    let exchange =
        |component| global(LdStOp::AtomicXchg, 0).with_atomic_source(LdStReg::R27, component);
    let shader = [
        alu!(vmul: mov(27, reg::CONSTANT), constants: (u128::from(buffer) | 1 << 64).to_le_bytes()),
        alone(exchange(2)),
        branch_if(test(AluOp::INe, 0, 0), 1),
        alone(global(LdStOp::Ld32, 1).with_offset(4)),
        alu!(sadd: scalar(AluOp::IAdd, (26, 0), (1, 0), 1)),
        alone(global(LdStOp::St32, 0).with_offset(4)),
        alone(exchange(3)),
    ];
    bench.run(&shader).unwrap();
    assert_eq!(bench.memory.read(buffer), Ok([0u32, 70]));
}

#[test]
fn a_compare_exchange_reaches_shared_memory_through_its_address() {
    let base = access(LdStOp::Mov, 0).with_arg_reg(LdStReg::LocalStorage).with_mask(0b11);
    let exchange = access(LdStOp::AtomicCmpXchg, 1).with_arg_reg(LdStReg::R27).with_wide(true);
    let exchange = exchange.with_index_reg(LdStReg::R26).with_atomic_source(LdStReg::R26, 1);
    let shader = [
        alu!(vmul: mov(26, 23)),
        alone(shared(access(LdStOp::St32, 0)).with_offset(8)),
        alone(base.with_swizzle(Swizzle::new([2, 3, 0, 0]))),
        alu!(vmul: vector(AluOp::IMov, 27, Y, 0, 0), sadd: scalar(AluOp::IAdd, (27, 0), (0, 0), 8)),
        alone(exchange),
        alone(shared(access(LdStOp::Ld32, 26)).with_offset(8)),
        output(),
    ];
    let mut bench = Bench::new(Stage::Compute);
    bench.run(&shader).unwrap();
    assert_eq!(bench.output(0)[0], 20);
}

#[test]
fn a_stack_is_private_poisoned_and_bounded() {
    let stack = |op, register, offset| {
        access(op, register).with_arg_reg(LdStReg::LocalStorage).with_wide(true).with_offset(offset)
    };
    let mut bench = Bench::new(Stage::Vertex);
    let shader = [
        input(26, 0),
        alone(stack(LdStOp::St64, 0, 16)),
        alone(stack(LdStOp::StU8, 0, 21).with_mask(1)),
        alone(stack(LdStOp::Ld128, 26, 16)),
        output(),
    ];
    bench.run(&shader).unwrap();
    assert_eq!(bench.output(9), [9, 0x909, POISON, POISON]);
    assert_eq!(
        bench.run(&[alone(stack(LdStOp::St128, 0, 32))]).unwrap_err().cause(),
        Cause::Unknown
    );
}

#[test]
fn registers_are_poisoned_between_batches() {
    let mut bench = Bench::new(Stage::Vertex);
    bench.run(&[input(3, 0), input(26, 0), output()]).unwrap();
    bench
        .run(&[
            input(0, 0),
            branch_if(test(AluOp::IEq, 0, 1), 3),
            input(3, 0),
            alu!(vmul: mov(26, 3)),
            output(),
        ])
        .unwrap();
    assert_eq!([1, 2].map(|lane| bench.output(lane)), [[POISON; 4], [2; 4]]);
}

#[test]
fn code_that_changes_in_memory_is_decoded_again() {
    let shader = |constant| {
        assemble(
            Stage::Vertex,
            &[alu!(sadd: scalar(AluOp::IAdd, (26, 0), (23, 0), constant)), output()],
        )
    };
    let mut bench = Bench::new(Stage::Vertex);
    bench.load(&shader(1));
    bench.launch().unwrap();
    let mut code = Vec::new();
    shader(2)[0].encode(&mut code);
    bench.memory.write_bytes(bench.declared.pointer & !0xf, &code).unwrap();
    bench.launch().unwrap();
    assert_eq!(bench.output(0)[0], 12);
}

#[test]
fn an_endless_loop_times_out() {
    let forever = alu!(branch: branch(BranchOp::Conditional, Condition::Always, 0));
    let idle = [Body::LoadStore([LdStWord::NOP; 2]); 63];
    let outcome = Bench::new(Stage::Vertex).run(&[&idle[..], &[forever]].concat());
    assert_eq!(outcome.unwrap_err().cause(), Cause::Timeout);
}
