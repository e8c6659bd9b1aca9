//! Moves arrays of constants that are indexed at run time into memory that the driver fills once.
//!
//! SPIR-V has no such memory, so each thread would copy the whole table to its stack. An array
//! qualifies if every store gives a fixed element the same constant: any load then finds that, or
//! what is undefined.

use super::tables::Tables;
use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{Alu, Local, Op, Rewrite, Scalar, Shader};

/// A shorter array is cheaper as selects.
const MIN_ELEMENTS: u32 = 3;
/// A longer one is no table that a shader spells out.
const MAX_ELEMENTS: u32 = 1 << 16;

/// Each lane of each element, as far as it is stored.
type Contents = Vec<[Option<u64>; 4]>;

pub(crate) fn lower_constant_tables(shader: &mut Shader, tables: &mut Tables) -> bool {
    let contents = find_tables(shader);
    if contents.iter().all(Option::is_none) {
        return false;
    }
    let place = |(local, contents): (&Local, &Option<Contents>)| {
        let start = tables.constants.len().next_multiple_of(16);
        for (element, lanes) in contents.as_ref()?.iter().enumerate() {
            tables.constants.resize(start + element * stride(*local) as usize, 0);
            let bytes = lanes.iter().flat_map(|bits| {
                bits.unwrap_or(0).to_le_bytes().into_iter().take(local.ty.scalar.bytes() as usize)
            });
            tables.constants.extend(bytes.take(stride(*local) as usize));
        }
        Some(start as u64)
    };
    let starts: Vec<_> = shader.locals.iter().zip(&contents).map(place).collect();
    shader.rewrite(|b, _, inst| {
        let (Op::LoadLocal(id) | Op::StoreLocal { local: id, .. }) = inst.op else {
            return Rewrite::Keep;
        };
        let (Some(start), Some(contents)) = (starts[id.index()], &contents[id.index()]) else {
            return Rewrite::Keep;
        };
        let (local, last) = (b.shader.locals[id.index()], contents.len() as u64 - 1);
        if inst.ty.is_void() {
            return Rewrite::Remove;
        } else if let Some(index) = b.shader.splat_constant(inst.srcs[0]) {
            let lanes = contents[index.min(last) as usize].map(|bits| bits.unwrap_or(0));
            return Rewrite::Replace(b.constant(local.ty.scalar, &lanes[..local.ty.lanes.into()]));
        }
        let index = b.alu_imm(Alu::UMin, inst.srcs[0], last);
        let element = b.alu_imm(Alu::IMul, index, stride(local).into());
        let offset = b.alu_imm(Alu::IAdd, element, start);
        let address = [tables.uniforms.constants(b), offset];
        let transfer = Transfer {
            constant: true,
            harmless: true,
            ..Transfer::new(Memory::Global, stride(local) as u8)
        };
        let lanes = if local.ty.bytes() == 6 { 4 } else { local.ty.lanes };
        let loaded = b.emit(Lowered::Load(transfer), local.ty.with_lanes(lanes), &address);
        Rewrite::Replace(loaded.pick(0..local.ty.lanes))
    })
}

fn stride(local: Local) -> u32 {
    local.ty.bytes().next_power_of_two()
}

/// The contents of each local that is a table.
fn find_tables(shader: &Shader) -> Vec<Option<Contents>> {
    let mut tables = vec![None; shader.locals.len()];
    for inst in &shader.insts {
        if let Op::LoadLocal(id) = inst.op
            && let Local { ty, len } = shader.locals[id.index()]
            && !shader.is_constant(inst.srcs[0])
            && matches!(ty.scalar, Scalar::I16 | Scalar::F16 | Scalar::I32 | Scalar::F32)
            && (MIN_ELEMENTS..=MAX_ELEMENTS).contains(&len)
        {
            tables[id.index()].get_or_insert_with(|| vec![[None; 4]; len as usize]);
        }
    }
    for inst in &shader.insts {
        let Op::StoreLocal { local, first_lane } = inst.op else { continue };
        let agrees = |contents: &mut Contents| {
            let element = contents.get_mut(shader.splat_constant(inst.srcs[0])? as usize)?;
            let stored =
                shader.constant(inst.srcs[1])?.into_iter().take(inst.srcs[1].lanes().into());
            let mut lanes = element[first_lane.into()..].iter_mut().zip(stored);
            lanes.all(|(lane, bits)| *lane.get_or_insert(bits) == bits).then_some(())
        };
        tables[local.index()].take_if(|contents| agrees(contents).is_none());
    }
    tables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::Options;
    use crate::passes::testing::shader;

    fn constants(stores: &str) -> Vec<u8> {
        let body = format!("local.i32[len=3]\n{stores}\n%out: i32 = load_local.0 %in.x");
        let options = Options::default();
        let mut tables = Tables::new(&options);
        lower_constant_tables(&mut shader(&body), &mut tables);
        tables.constants
    }

    #[test]
    fn an_array_is_a_table_while_its_stores_agree() {
        let stores = "store_local.0 %0, %4\nstore_local.0 %2, %3\n";
        assert_eq!(constants(&stores.repeat(2)), [4, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0]);
        for other in ["%0, %1", "%1, %in.x", "%in.x, %4"] {
            assert!(constants(&format!("{stores}store_local.0 {other}")).is_empty(), "{other}");
        }
    }
}
