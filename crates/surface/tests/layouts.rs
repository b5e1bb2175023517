//! Layouts against the reference vectors, and the properties that every layout must have.

use std::path::PathBuf;

use serde::Deserialize;
use surface::gfx7::{Arrangement, TileMode, TileTables};
use surface::{Dimension, Element, Extent, Layout, Surface, Tiler, Tiling};

#[derive(Deserialize)]
struct Case {
    id: String,
    dim: u32,
    bpe: u8,
    bc: bool,
    width: u32,
    height: u32,
    depth: u32,
    mips: u8,
    samples: u8,
    #[serde(default)]
    pitch: u32,
    size: u64,
    levels: Vec<[u64; 5]>,
    probes: Vec<[u32; 6]>,
    elements: u64,
    crc: String,
    #[serde(flatten)]
    generation: Generation,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Generation {
    Gfx10 { sw_mode: u32, xor: u8, slice_size: u64, block: [u32; 3], first_tail_mip: u32 },
    Gfx7 { tile_index: u32, pow2_pad: bool, tile_swizzle: u8, alignment: u64, tile_split: Option<u32> },
}

/// The tables that Linux programs into an 8-pipe part, with which the vectors were made.
fn linux_tables() -> TileTables {
    let tile_modes = [
        8389392, 8391440, 8393488, 8395536, 8399632, 8399624, 8399636, 8399188, 772, 33555208, 33555216, 100664084,
        100663636, 37749512, 37749520, 37749552, 104858388, 104857940, 4195084, 16777996, 16778012, 16778036, 16778020,
        16777572, 4195100, 16778016, 16778040, 46138120, 46138128, 113246996, 113246548, 0,
    ];
    TileTables::new(tile_modes, [232, 232, 232, 232, 212, 192, 192, 0, 236, 232, 212, 208, 128, 64, 64, 0], 0x1201_1003)
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: T, expected: T) -> Result<(), String> {
    if found == expected { Ok(()) } else { Err(format!("{what} is {found:?}, not {expected:?}")) }
}

/// Every element's offset, in the order of the vectors' digests.
fn offsets(layout: &Layout) -> Vec<u32> {
    let mut offsets = Vec::new();
    for level in 0..layout.surface().levels.into() {
        let (addressing, size) = (layout.addressing(level), layout.elements(level));
        for z in 0..size.depth {
            for y in 0..size.height {
                for x in 0..size.width {
                    for sample in 0..layout.surface().samples {
                        offsets.push(addressing.offset([x, y, z], sample.into()) as u32);
                    }
                }
            }
        }
    }
    offsets
}

impl Case {
    fn layout(&self, tiler: &Tiler) -> Result<Layout, surface::SurfaceError> {
        let element = if self.bc { Element::block(self.bpe) } else { Element::texel(self.bpe) };
        let tiling = match self.generation {
            Generation::Gfx10 { sw_mode, xor, .. } => tiler.swizzled(sw_mode, xor, self.pitch)?,
            Generation::Gfx7 { tile_index, pow2_pad, tile_swizzle, .. } => {
                let mode = tiler.tables().unwrap().mode(tile_index, element, self.samples, self.pitch)?;
                Tiling::Gfx7(TileMode { pow2_pad, swizzle: tile_swizzle, ..mode })
            }
        };
        let dimension = if self.dim == 3 { Dimension::Volume } else { Dimension::Layers };
        let extent = Extent::new(self.width, self.height, self.depth);
        Surface { dimension, element, extent, levels: self.mips, samples: self.samples, copies: 1, tiling }.layout()
    }

    fn check_levels(&self, tiler: &Tiler, layout: &Layout) -> Result<(), String> {
        let surface = layout.surface();
        for (index, (level, expected)) in (0..).zip(layout.levels().iter().zip(&self.levels)) {
            let room = [level.offset, level.padded.width.into(), level.padded.height.into()];
            // In a mip tail these three are nominal.
            if index < layout.first_tail_level() {
                same("a level's room", &room[..], &expected[..3])?;
            }
            if let Tiling::Gfx7(mode) = surface.tiling {
                same("a level's slices", level.padded.depth.into(), expected[3])?;
                let named = tiler.tables().unwrap().mode(expected[4] as u32, surface.element, self.samples, 0).unwrap();
                let shape = |mode: TileMode| (mode.arrangement, mode.order, mode.thickness);
                same("a level's mode", shape(mode.at_level(surface, index)), shape(named))?;
            } else {
                same("a level's origin", &level.origin.map(u64::from)[..], &expected[3..])?;
            }
        }
        Ok(())
    }

    fn check(&self, tiler: &Tiler) -> Result<(), String> {
        let layout = self.layout(tiler).map_err(|error| error.to_string())?;
        self.check_levels(tiler, &layout)?;
        same("the size", layout.size(), self.size)?;
        match (&self.generation, layout.surface().tiling) {
            (&Generation::Gfx10 { sw_mode, slice_size, block, first_tail_mip, .. }, _) => {
                let level = layout.levels()[0];
                same("the slice", level.slab_stride / u64::from(level.slab_depth), slice_size)?;
                same("the tail", layout.first_tail_level(), first_tail_mip)?;
                if sw_mode != 0 {
                    same("the block", layout.addressing(0).block(), block)?;
                }
            }
            (&Generation::Gfx7 { alignment, tile_split, .. }, Tiling::Gfx7(mode)) => {
                same("the alignment", mode.alignment(layout.surface()), alignment)?;
                if let Arrangement::Macro(tile) = mode.arrangement {
                    same("the split", Some(tile.split_bytes()), tile_split)?;
                }
            }
            _ => unreachable!(),
        }
        for &[level, x, y, z, sample, offset] in &self.probes {
            let what = format!("probe {:?}", [level, x, y, z, sample]);
            same(&what, layout.addressing(level).offset([x, y, z], sample), offset.into())?;
        }
        let offsets = offsets(&layout);
        same("the count", offsets.len() as u64, self.elements)?;
        same("the digest", &format!("{:08x}", crc32fast::hash(bytemuck::cast_slice(&offsets))), &self.crc)
    }
}

fn check_vectors(gpu: &str, tiler: &Tiler) {
    let folder = std::env::var_os("DOORBELL_VECTORS")
        .map_or_else(|| PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/vectors"), PathBuf::from);
    let path = folder.join(format!("layouts-{gpu}.jsonl"));
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let cases: Vec<Case> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());
    let wrong: Vec<_> =
        cases.iter().filter_map(|case| Some(format!("{}: {}", case.id, case.check(tiler).err()?))).collect();
    assert!(wrong.is_empty(), "{} of {} cases are wrong:\n{}", wrong.len(), cases.len(), wrong.join("\n"));
}

#[test]
fn gfx10_1_layouts_match_the_reference_vectors() {
    check_vectors("gfx10.1", &Tiler::NAVI10);
}

#[test]
fn gfx10_3_layouts_match_the_reference_vectors() {
    check_vectors("gfx10.3", &Tiler::NAVI21);
}

#[test]
fn gfx7_layouts_match_the_reference_vectors() {
    check_vectors("gfx7", &Tiler::Gfx7(linux_tables()));
}

/// Surfaces of every mode that the consoles and the PC parts have, possible or not.
fn random_surfaces(seed: u64) -> impl Iterator<Item = Surface> {
    let mut random = fastrand::Rng::with_seed(seed);
    let gfx7 = [linux_tables(), TileTables::ps4(), TileTables::ps4().neo()];
    std::iter::repeat_with(move || {
        let element = random.choice([1, 2, 4, 8, 12, 16].map(Element::texel)).unwrap();
        let samples = random.choice([1, 1, 1, 2, 4, 8]).unwrap();
        let tiling = match random.usize(..6) {
            part @ ..3 => {
                let mode = gfx7[part].mode(random.u32(..32), element, samples, random.u32(..100)).ok()?;
                Tiling::Gfx7(TileMode { pow2_pad: random.bool(), ..mode })
            }
            part => [Tiler::NAVI10, Tiler::PS5, Tiler::NAVI21][part - 3].swizzled(random.u32(..32), 0, 0).ok()?,
        };
        let mut surface = Surface {
            copies: 1,
            dimension: random.choice([Dimension::Layers, Dimension::Volume]).unwrap(),
            element,
            extent: Extent::new(random.u32(1..150), random.u32(1..70), random.u32(1..6)),
            levels: if random.bool() { 1 } else { random.u8(1..9) },
            samples,
            tiling,
        };
        surface.take_swizzle(random.u64(..));
        Some(surface)
    })
    .flatten()
}

#[test]
fn no_two_elements_share_a_byte_and_none_lies_outside_the_surface() {
    for layout in random_surfaces(1).filter_map(|surface| surface.layout().ok()).take(300) {
        let bytes = u32::from(layout.surface().element.bytes);
        let mut offsets = offsets(&layout);
        offsets.sort_unstable();
        assert!(offsets.is_sorted_by(|low, high| low + bytes <= *high), "{:?}", layout.surface());
        assert!(u64::from(offsets[offsets.len() - 1] + bytes) <= layout.size(), "{:?}", layout.surface());
    }
}

#[test]
fn the_spans_of_a_slice_hold_its_elements() {
    let mut random = fastrand::Rng::with_seed(2);
    for layout in random_surfaces(2).filter_map(|surface| surface.layout().ok()).take(1000) {
        let level = random.u32(..u32::from(layout.surface().levels));
        let (addressing, size) = (layout.addressing(level), layout.elements(level));
        let z = random.u32(..size.depth);
        let spans = layout.spans(level..level + 1, z..z + 1);
        for _ in 0..20 {
            let at = [random.u32(..size.width), random.u32(..size.height), z];
            let offset = addressing.offset(at, random.u8(..layout.surface().samples).into());
            assert!(spans.iter().any(|span| span.contains(&offset)), "{:?}", layout.surface());
            assert!(addressing.bytes_of(at[1]..at[1] + 1, z..z + 1).contains(&offset), "{:?}", layout.surface());
            assert!(layout.slices_touching(level, offset..offset + 1).contains(&z), "{:?}", layout.surface());
        }
    }
}

#[test]
fn detiling_undoes_tiling() {
    for layout in random_surfaces(3).filter_map(|surface| surface.layout().ok()).take(30) {
        let mut packed = vec![0; layout.packed_size(0) as usize];
        fastrand::Rng::with_seed(3).fill(&mut packed);
        let mut tiled = vec![0; layout.size() as usize];
        layout.tile(0, &packed, &mut tiled);
        assert!(layout.detile(0, &tiled) == packed, "{:?}", layout.surface());
    }
}

#[test]
fn the_largest_surfaces_are_refused_or_laid_out_without_overflow() {
    let mut refused = 0;
    for mut surface in random_surfaces(4).take(2000) {
        surface.extent = Extent::new(Surface::MAX_SIDE, Surface::MAX_SIDE, surface.extent.depth.pow(6));
        match surface.layout() {
            Ok(layout) => assert!(layout.addressing(0).offset([16383, 16383, 0], 0) < layout.size()),
            Err(_) => refused += 1,
        }
    }
    assert!((1..2000).contains(&refused));
}
