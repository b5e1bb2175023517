//! Writes random programs in the shapes that compilers make, and in some that they do not.

use std::fmt::Write;

use fastrand::Rng;

/// What a program may do beside arithmetic under masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Nothing: its lanes are independent.
    Independent,
    /// Let scalars and branches depend on other lanes, with no instruction that names one.
    Entangled,
    /// Move data between lanes.
    Exchanging,
    /// Jump into and out of loops anywhere.
    Irreducible,
}

/// How many vector registers, from v1 on, hold a thread's results.
pub const RESULTS: u32 = 4;

/// Its data is in v[1:4] and s[10:11]. Each level of nesting has s[20+4n:23+4n] and v[10+n].
pub struct Generator {
    rng: Rng,
    style: Style,
    lanes: u32,
    text: String,
    labels: u32,
}

impl Generator {
    /// A program for one workgroup of up to 128 threads, that reads and writes [`RESULTS`] dwords for each.
    pub fn program(seed: u64, style: Style, lanes: u32) -> String {
        let mut generator = Self { rng: Rng::with_seed(seed), style, lanes, text: String::new(), labels: 0 };
        generator.line("v_lshlrev_b32 v0, 4, v0; buffer_load_dwordx4 v[1:4], v0, s[0:3], 0 offen");
        generator.line("s_buffer_load_dwordx2 s[10:11], s[0:3], 0; s_waitcnt 0");
        if style == Style::Irreducible {
            generator.tangle();
        } else {
            (0..4).for_each(|_| generator.statement(0));
        }
        generator.line("v_xor_b32 v1, s10, v1; v_add_nc_u32 v2, s11, v2");
        generator.line("buffer_store_dwordx4 v[1:4], v0, s[4:7], 0 offen");
        generator.text
    }

    /// Adds instructions, in which `.m`, `VCC` and `EXEC` stand for the forms of the wave's size.
    fn line(&mut self, text: &str) {
        let [size, vcc, exec] = if self.lanes == 32 { ["_b32", "vcc_lo", "exec_lo"] } else { ["_b64", "vcc", "exec"] };
        let text = text.replace(".m", size).replace("VCC", vcc).replace("EXEC", exec).replace("; ", "\n");
        writeln!(self.text, "{text}").unwrap();
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("label{}", self.labels)
    }

    fn vector(&mut self) -> String {
        format!("v{}", self.rng.u32(1..=RESULTS))
    }

    fn mask(&self, first: u32) -> String {
        if self.lanes == 32 { format!("s{first}") } else { format!("s[{first}:{}]", first + 1) }
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    /// Sets VCC in about one lane in `2 ^ rarity`.
    fn condition(&mut self, rarity: u32) {
        let (source, shift) = (self.vector(), self.rng.u32(..24));
        self.line(&format!("v_bfe_u32 v5, {source}, {shift}, {rarity}; v_cmp_eq_u32 VCC, 0, v5"));
    }

    fn body(&mut self, depth: u32) {
        (0..self.rng.u32(1..3)).for_each(|_| self.statement(depth + 1));
    }

    fn statement(&mut self, depth: u32) {
        match self.rng.u32(if depth < 3 { 0..9 } else { 5..9 }) {
            0 | 1 => self.selection(depth),
            2 => self.divergent_loop(depth),
            3 => self.counted_loop(depth),
            4 if self.style != Style::Independent => self.vote(depth),
            5 if self.style == Style::Entangled => {
                let step = self.rng.u32(1..60);
                self.line(&format!("s_mul_i32 s10, s10, 3; s_add_u32 s11, s11, {step}"));
            }
            5 | 6 if self.style == Style::Exchanging => self.exchange(),
            _ => self.arithmetic(),
        }
    }

    fn arithmetic(&mut self) {
        let op = self.pick(&["v_add3_u32", "v_xor3_b32", "v_mad_u32_u24", "v_alignbit_b32", "v_xad_u32"]);
        let [to, a, b] = [(); 3].map(|()| self.vector());
        let third = self.pick(&["s10", "s11", "0x9e3779b9", "13"]);
        self.line(&format!("{op} {to}, {a}, {third}, {b}"));
    }

    fn selection(&mut self, depth: u32) {
        let (saved, otherwise, end) = (self.mask(20 + 4 * depth), self.label(), self.label());
        let rarity = self.rng.u32(1..7);
        self.condition(rarity);
        self.line(&format!("s_and_saveexec.m {saved}, VCC; s_cbranch_execz {otherwise}"));
        self.body(depth);
        self.line(&format!("{otherwise}:"));
        if self.rng.bool() {
            self.line(&format!("s_andn2.m EXEC, {saved}, EXEC; s_cbranch_execz {end}"));
            self.body(depth);
        }
        self.line(&format!("{end}:; s_mov.m EXEC, {saved}"));
    }

    /// Each lane goes round up to four times. Lanes leave by an exit in the middle, or at the end.
    fn divergent_loop(&mut self, depth: u32) {
        let (saved, staying, count) = (self.mask(20 + 4 * depth), self.mask(22 + 4 * depth), 10 + depth);
        let (top, skip, end, source) = (self.label(), self.label(), self.label(), self.vector());
        self.line(&format!("s_mov.m {saved}, EXEC; v_and_b32 v{count}, 3, {source}; {top}:"));
        if self.rng.bool() {
            self.condition(2);
            self.line(&format!("s_and_saveexec.m {staying}, VCC; s_cbranch_execz {skip}"));
            self.arithmetic();
            self.line(&format!("s_andn2.m {staying}, {staying}, EXEC; s_cbranch_scc0 {end}"));
            self.line(&format!("{skip}:; s_mov.m EXEC, {staying}"));
        }
        self.body(depth);
        self.line(&format!("v_cmp_ne_u32 VCC, 0, v{count}; v_add_nc_u32 v{count}, -1, v{count}"));
        self.line(&format!("s_and.m EXEC, EXEC, VCC; s_cbranch_execnz {top}; {end}:; s_mov.m EXEC, {saved}"));
    }

    fn counted_loop(&mut self, depth: u32) {
        let (count, top) = (20 + 4 * depth, self.label());
        self.line(&format!("s_and_b32 s{count}, s10, 1; {top}:"));
        self.body(depth);
        self.line(&format!("s_sub_u32 s{count}, s{count}, 1; s_cbranch_scc0 {top}"));
    }

    /// Every active lane runs the body if any of them meets a condition.
    fn vote(&mut self, depth: u32) {
        let end = self.label();
        self.condition(6);
        self.line(&format!("s_cbranch_vccz {end}"));
        self.body(depth);
        self.line(&format!("{end}:"));
    }

    fn exchange(&mut self) {
        let ([to, a, b], lane, by) = ([(); 3].map(|()| self.vector()), self.rng.u32(..self.lanes), self.rng.u32(1..16));
        let text = match self.rng.u32(..8) {
            0 => format!("v_readlane_b32 s10, {a}, {lane}"),
            1 => format!("v_readfirstlane_b32 s11, {a}"),
            2 => format!("v_writelane_b32 {to}, s10, {lane}"),
            3 => format!("v_xor_b32_dpp {to}, {a}, {b} row_shr:{by} row_mask:0xf bank_mask:0xd"),
            4 => format!("v_add_nc_u32_dpp {to}, {a}, {b} quad_perm:[1,3,0,0] row_mask:0xf bank_mask:0xf"),
            5 => format!("ds_bpermute_b32 {to}, {a}, {b}; s_waitcnt 0"),
            6 => format!("v_cmp_lt_u32 VCC, {a}, {b}; s_bcnt1_i32.m s11, VCC; v_mbcnt_lo_u32_b32 {to}, vcc_lo, {to}"),
            // Each lane reads what one of its neighbours has just written to LDS, with no barrier.
            _ => format!(
                "s_mov.m {saved}, EXEC; s_mov.m EXEC, {all}; v_lshrrev_b32 v5, 2, v0; ds_write_b32 v5, {a}; \
                 v_xor_b32 v5, {offset}, v5; ds_read_b32 v5, v5; s_waitcnt 0; s_mov.m EXEC, {saved}; v_mov_b32 {to}, v5",
                saved = self.mask(12),
                all = -1,
                offset = 4 * lane,
            ),
        };
        self.line(&text);
    }

    /// Blocks that jump to each other at random, until their fuel runs out.
    fn tangle(&mut self) {
        let (blocks, end): (Vec<String>, _) = ((0..self.rng.u32(3..9)).map(|_| self.label()).collect(), self.label());
        self.line("s_mov_b32 s12, 24");
        for block in [None].into_iter().chain(blocks.iter().map(Some)) {
            block.inspect(|block| self.line(&format!("{block}:")));
            self.arithmetic();
            let (target, bit) = (&blocks[self.rng.usize(..blocks.len())], self.rng.u32(8..24));
            self.line(&format!("s_sub_u32 s12, s12, 1; s_cbranch_scc1 {end}"));
            self.line(&format!("s_mul_i32 s10, s10, 0x9e3779b9; s_bitcmp1_b32 s10, {bit}; s_cbranch_scc1 {target}"));
        }
        self.line(&format!("{end}:"));
    }
}
