//! From allocated bundles to bytes: tags, branch offsets, and the texture flags that depend on what
//! follows.
//!
//! Every branch takes the extended form, the only one that Mesa's compiler emits. It reaches
//! anywhere, so no bundle's size depends on an offset.

mod alu;
mod pipe;

use embla_hw::gpu::Quirks;
use embla_hw::isa::{
    self, Body, Branch, BranchOp, Condition, HelperMode, LdStWord, QUADWORD, Tag, TexOp, TexWord,
};

use super::bundle::Bundle;
use super::mir::{self, Goal, Kind, PipeWord};
use super::view::View;

/// Not a distance: what Mesa puts in a discard's offset.
const DISCARD_OFFSET: i32 = 2;

/// What the encoder must know beyond the bundles.
pub(super) struct Context<'a> {
    pub quirks: Quirks,
    pub is_fragment: bool,
    /// Whether each block can run more than once.
    pub in_loop: &'a [bool],
}

pub(super) fn encode(blocks: &[Vec<Bundle>], context: &Context) -> Vec<u8> {
    let mut code: Vec<(Tag, Body)> = Vec::new();
    let mut block_starts = Vec::with_capacity(blocks.len());
    let mut last_quad_use = None;
    for (block, &in_loop) in blocks.iter().zip(context.in_loop) {
        block_starts.push(code.len());
        for (index, bundle) in block.iter().enumerate() {
            if bundle.insts().any(|inst| inst.as_pipe().is_some_and(mir::Pipe::needs_helpers)) {
                last_quad_use = (!in_loop).then_some(code.len());
            }
            code.push(body(bundle, &block[index + 1..], context));
        }
    }
    if let Some((_, Body::Texture(word))) = last_quad_use.map(|index| &mut code[index]) {
        word.set_helpers(HelperMode::Kill);
    }

    let mut places = Vec::with_capacity(code.len() + 1);
    let mut offset = 0;
    for &(tag, _) in &code {
        places.push((tag, offset));
        offset += tag.quadwords() as i32;
    }
    places.push((Tag::End, offset));

    let mut bytes = Vec::with_capacity((offset as usize + 1) * QUADWORD);
    for (index, ((tag, mut body), bundle)) in
        code.into_iter().zip(blocks.iter().flatten()).enumerate()
    {
        let (mut next, next_offset) = places[index + 1];
        if let (Body::Alu(alu), Some(branch)) = (&mut body, branch_of(bundle)) {
            let (op, (target_tag, target)) = match branch.to {
                Goal::Block(block) => (BranchOp::Conditional, places[block_starts[block]]),
                Goal::Discard => (BranchOp::Discard, (Tag::Invalid, next_offset + DISCARD_OFFSET)),
                Goal::Retry(op) => (op, places[index]),
                Goal::FirstTry => {
                    next = Tag::End;
                    (BranchOp::Writeout, places[index + 1])
                }
            };
            let condition = match branch.when {
                None => Condition::Always,
                Some((_, true)) => Condition::True,
                Some((_, false)) => Condition::False,
            };
            alu.branch = Some(Branch::extended(op, condition, target_tag, target - next_offset));
        }
        isa::Bundle { tag, next, body }.encode(&mut bytes);
    }
    // Code that ends on a 16 MB boundary faults, so it never ends with a bundle.
    bytes.extend([0; QUADWORD]);
    bytes
}

fn branch_of(bundle: &Bundle) -> Option<mir::Branch> {
    bundle
        .insts()
        .find_map(|inst| if let Kind::Branch(branch) = inst.kind { Some(branch) } else { None })
}

/// A bundle's tag and contents, with a stand-in for its branch.
fn body(bundle: &Bundle, following: &[Bundle], context: &Context) -> (Tag, Body) {
    let mut words = [LdStWord::NOP; 2];
    for (inst, slot) in bundle.insts().zip(&mut words) {
        let Some(pipe) = inst.as_pipe() else { break };
        match pipe.word {
            PipeWord::LoadStore(word) => *slot = pipe::load_store(word, pipe, inst.dest),
            PipeWord::Texture(word) => {
                let ahead = inst.dest.map_or(0, |dest| run_ahead(dest, following, context.quirks));
                let word = pipe::texture(word, pipe, inst.dest).with_out_of_order(ahead);
                let tag = match word.op() {
                    TexOp::Barrier => Tag::Barrier,
                    op if op == TexOp::Fetch || !context.is_fragment => Tag::TextureAlone,
                    _ => Tag::Texture,
                };
                return (tag, Body::Texture(word));
            }
        }
    }
    if !bundle.is_alu() {
        return (Tag::LoadStore, Body::LoadStore(words));
    }
    let mut alu = alu::alu_bundle(bundle);
    let stand_in = Branch::extended(BranchOp::Conditional, Condition::Always, Tag::End, 0);
    alu.branch = bundle.goal().map(|_| stand_in);
    (
        Tag::alu(alu.quadwords(), bundle.touches_tile() && !context.quirks.no_high_alu_tags),
        Body::Alu(alu),
    )
}

/// How many of the `following` bundles may run before a texture result arrives in `dest`.
fn run_ahead(dest: View, following: &[Bundle], quirks: Quirks) -> u8 {
    let is_independent = |bundle: &&Bundle| {
        let mut independent = bundle.goal().is_none();
        for inst in bundle.insts() {
            independent &= !inst.is_texture();
            independent &= inst.work_dest().is_none_or(|other| other.reg != dest.reg);
            inst.reads(|view| independent &= view.reg != dest.reg);
        }
        independent
    };
    let most = if quirks.no_out_of_order_texturing { 0 } else { TexWord::MAX_OUT_OF_ORDER };
    following.iter().take(most.into()).take_while(is_independent).count() as u8
}
