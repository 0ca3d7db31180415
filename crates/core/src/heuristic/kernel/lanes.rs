//! The two lane widths behind one interface.

use std::{ops::RangeInclusive, sync::LazyLock};

use fearless_simd::{f32x8, i32x8, prelude::*, u8x32, u16x16, u32x8};

use super::table::PieceTable;
use crate::game::Piece;

/// A 256-bit vector with one board's column, or one count, in each lane.
pub(super) trait Lanes<S: Simd>:
    SimdInt<S, Element: Default + 'static, ByteVector = u8x32<S>>
{
    /// The stack heights that go in these lanes. A piece adds up to 4 rows.
    const STACKS: RangeInclusive<u32>;

    /// `value`, which must fit, in every lane.
    fn of(simd: S, value: u32) -> Self;
    fn table(piece: Piece) -> &'static PieceTable<Self::Element>;
    /// 2 to the power of each lane.
    fn exp2(self, simd: S) -> Self;
    /// The sum of each lane's bytes.
    fn sum_bytes(bytes: u8x32<S>) -> Self;
    /// Each lane with every bit below its highest one set.
    fn fill_down(self) -> Self;
    fn floats(self) -> Floats<S>;

    /// The ones in each byte. Sums of these stay in bytes until [`Self::sum_bytes`].
    #[inline(always)]
    fn byte_ones(self) -> u8x32<S> {
        self.to_bytes().count_ones()
    }

    #[inline(always)]
    fn any(self, simd: S) -> bool {
        !self.simd_eq(Self::of(simd, 0)).all_true()
    }

    /// `table[lane]`, for lanes below 16 and a table that starts with 0.
    #[inline(always)]
    fn look_up(self, simd: S, table: [u8; 16]) -> Self {
        let table = u8x32::block_splat(table.simd_into(simd));
        Self::from_bytes(table.swizzle_dyn_within_blocks(self.to_bytes()))
    }
}

impl<S: Simd> Lanes<S> for u16x16<S> {
    const STACKS: RangeInclusive<u32> = 0..=12;

    #[inline(always)]
    fn of(simd: S, value: u32) -> Self {
        Self::splat(simd, value as u16)
    }

    #[inline(always)]
    fn table(piece: Piece) -> &'static PieceTable<u16> {
        static TABLES: LazyLock<[PieceTable<u16>; 7]> =
            LazyLock::new(|| Piece::ALL.map(PieceTable::new));
        &TABLES[piece.index()]
    }

    #[inline(always)]
    fn exp2(self, simd: S) -> Self {
        // AVX2 has no variable 16-bit shift. Look up the low byte at n and the high byte at n − 8.
        let places = (self | self << 8) ^ 0x0800;
        places.look_up(simd, [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0])
    }

    #[inline(always)]
    fn sum_bytes(bytes: u8x32<S>) -> Self {
        bytes.pairwise_widening_add()
    }

    #[inline(always)]
    fn fill_down(mut self) -> Self {
        self |= self >> 1;
        self |= self >> 2;
        self |= self >> 4;
        self | self >> 8
    }

    #[inline(always)]
    fn floats(self) -> Floats<S> {
        let (low, high) = self.widen();
        Floats([low.bitcast::<i32x8<S>>().to_float(), high.bitcast::<i32x8<S>>().to_float()])
    }
}

impl<S: Simd> Lanes<S> for u32x8<S> {
    const STACKS: RangeInclusive<u32> = 13..=28;

    #[inline(always)]
    fn of(simd: S, value: u32) -> Self {
        Self::splat(simd, value)
    }

    #[inline(always)]
    fn table(piece: Piece) -> &'static PieceTable<u32> {
        static TABLES: LazyLock<[PieceTable<u32>; 7]> =
            LazyLock::new(|| Piece::ALL.map(PieceTable::new));
        &TABLES[piece.index()]
    }

    #[inline(always)]
    fn exp2(self, simd: S) -> Self {
        Self::of(simd, 1) << self
    }

    #[inline(always)]
    fn sum_bytes(bytes: u8x32<S>) -> Self {
        bytes.pairwise_widening_add().pairwise_widening_add()
    }

    #[inline(always)]
    fn fill_down(mut self) -> Self {
        self |= self >> 1;
        self |= self >> 2;
        self |= self >> 4;
        self |= self >> 8;
        self | self >> 16
    }

    #[inline(always)]
    fn floats(self) -> Floats<S> {
        // The second half is never stored, so the compiler drops all work on it.
        Floats([self.bitcast::<i32x8<S>>().to_float(); 2])
    }
}

/// One `f32` for each lane.
#[derive(Clone, Copy)]
pub(super) struct Floats<S: Simd>(pub [f32x8<S>; 2]);

impl<S: Simd> Floats<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self([f32x8::splat(simd, 0.0); 2])
    }

    /// Adds `gain × feature`, unfused, so that every instruction set rounds alike.
    #[inline(always)]
    pub fn add(&mut self, gain: f32, feature: Self) {
        self.0[0] += feature.0[0] * gain;
        self.0[1] += feature.0[1] * gain;
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self([self.0[0].sqrt(), self.0[1].sqrt()])
    }
}
