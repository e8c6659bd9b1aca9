//! Matrix arithmetic. A matrix is the list of its columns.

use spirv::Op;

use super::binary::{Id, Instruction};
use super::error::{Result, ensure};
use super::math::{cross, dot};
use super::translator::{Leaves, Translator};
use super::types::Kind;
use crate::ir::{Builder, Src, Srcs};

impl Translator<'_> {
    fn columns(&mut self, id: Id) -> Result<Leaves> {
        let is_matrix =
            matches!(self.types[self.type_of(id)?].kind, Kind::Array { matrix: true, .. });
        ensure(is_matrix, "a matrix is expected")?;
        self.leaves(id)
    }

    pub(super) fn square_matrix(&mut self, id: Id) -> Result<Leaves> {
        let columns = self.columns(id)?;
        ensure(columns.len() == columns[0].lanes().into(), "a square matrix is expected")?;
        Ok(columns)
    }

    pub(super) fn matrix(&mut self, inst: Instruction<'_>) -> Result<()> {
        self.take_flags(inst)?;
        let (first, second) = (inst.arg(0)?, inst.arg(1));
        let result: Leaves = match inst.op {
            Op::Transpose => {
                let columns = self.columns(first)?;
                transpose(&mut self.b, &columns)
            }
            Op::MatrixTimesScalar => {
                let (columns, factor) = (self.columns(first)?, self.float(second?)?);
                columns.iter().map(|&column| self.b.fmul(column, factor)).collect()
            }
            Op::OuterProduct => {
                let (column, row) = (self.float(first)?, self.float(second?)?);
                (0..row.lanes()).map(|lane| self.b.fmul(column, row.lane(lane))).collect()
            }
            Op::VectorTimesMatrix => {
                let (row, columns) = (self.float(first)?, self.columns(second?)?);
                let lanes: Srcs =
                    columns.iter().map(|&column| dot(&mut self.b, row, column)).collect();
                Leaves::from_slice(&[self.vector(&lanes)?])
            }
            _ => {
                let (left, right) = (self.columns(first)?, self.leaves(second?)?);
                let fits = right.len() <= 4 && right.iter().all(|v| left.len() == v.lanes().into());
                ensure(fits, "the sizes of a product's factors differ")?;
                right.iter().map(|&vector| times_vector(&mut self.b, &left, vector)).collect()
            }
        };
        self.define(inst, &result)
    }
}

fn times_vector(b: &mut Builder, columns: &[Src], vector: Src) -> Src {
    let first = b.fmul(columns[0], vector.lane(0));
    (1..).zip(&columns[1..]).fold(first, |sum, (lane, &column)| {
        let term = b.fmul(column, vector.lane(lane));
        b.fadd(sum, term)
    })
}

pub(super) fn transpose(b: &mut Builder, columns: &[Src]) -> Leaves {
    let row = |lane| b.vec(&columns.iter().map(|column| column.lane(lane)).collect::<Srcs>());
    (0..columns[0].lanes()).map(row).collect()
}

/// The cofactors of one column, such that their dot product with it is the determinant.
fn cofactors(b: &mut Builder, columns: &[Src], column: usize) -> Src {
    let others: Srcs =
        (1..columns.len()).map(|step| columns[(column + step) % columns.len()]).collect();
    // Rotating an even number of columns by one changes the determinant's sign.
    let sign = if column.is_multiple_of(2) { 1.0 } else { -1.0 };
    let (minors, signs) = match others[..] {
        [u] => (u.pick([1, 0]), &[sign, -sign][..]),
        [u, v, w] => {
            // Lane n is the minor without row n, expanded along `u`.
            let rows = [[1, 0, 0, 0], [2, 2, 1, 1], [3, 3, 3, 2]];
            let terms = [(0, 1, 2), (1, 2, 0), (2, 0, 1)].map(|(i, j, k)| {
                let plus = b.fmul(v.pick(rows[j]), w.pick(rows[k]));
                let minus = b.fmul(v.pick(rows[k]), w.pick(rows[j]));
                let minor = b.fsub(plus, minus);
                b.fmul(u.pick(rows[i]), minor)
            });
            let sum = b.fadd(terms[0], terms[1]);
            (b.fadd(sum, terms[2]), &[sign, -sign, sign, -sign][..])
        }
        _ => return cross(b, others[0], others[1]),
    };
    let signs: Vec<_> = signs.iter().map(|&sign| minors.scalar().float_bits(sign)).collect();
    let signs = b.constant(minors.scalar(), &signs);
    b.fmul(minors, signs)
}

pub(super) fn determinant(b: &mut Builder, columns: &[Src]) -> Src {
    let cofactors = cofactors(b, columns, 0);
    dot(b, columns[0], cofactors)
}

pub(super) fn inverse(b: &mut Builder, columns: &[Src]) -> Leaves {
    let rows: Srcs = (0..columns.len()).map(|column| cofactors(b, columns, column)).collect();
    let determinant = dot(b, columns[0], rows[0]);
    let rows: Srcs = rows.iter().map(|&row| b.fdiv(row, determinant)).collect();
    transpose(b, &rows)
}
