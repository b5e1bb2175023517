//! The tiling kernels and the CPU backend against the CPU's address function.

use cp::Generation;
use cp::registers::Family;

use super::kit::*;

fn random_picture(random: &mut fastrand::Rng, address: u64, format: Code, kind: u32, levels: u32) -> Picture {
    let size = [random.u32(17..70), random.u32(1..70), random.u32(1..6)];
    Picture {
        kind,
        size,
        tiling: random.u32(..32),
        levels,
        ..Picture::new(address + 256 * random.u64(..16), format, 1, 1)
    }
}

/// Copies one level between two random layouts, texel by texel, and checks every byte of the second.
fn copy_between_layouts(kit: &mut Kit, random: &mut fastrand::Rng) -> Option<()> {
    let format = random.choice([R8_UINT, R16_UINT, R32_UINT, RG32_UINT, RGBA32_UINT])?;
    let (kind, dim) = random.choice([(LAYERS, "2D_ARRAY"), (VOLUME, "3D"), (SAMPLED_LAYERS, "2D_MSAA_ARRAY")])?;
    let (levels, samples) = if kind == SAMPLED_LAYERS { (3, 4) } else { (random.u32(1..6), 1) };
    let first_level = if samples == 1 { random.u32(..levels) } else { 0 };
    let from = Picture { first_level, ..random_picture(random, FIRST, format, kind, levels) };
    let to = Picture { size: from.size, first_level, ..random_picture(random, SECOND, format, kind, levels) };
    let [source, target] = [kit.texels(from)?, kit.texels(to)?];
    let [before, mut expected] = [&source, &target].map(|texels| {
        let mut bytes = vec![0; texels.layout.size() as usize];
        random.fill(&mut bytes);
        kit.rig.memory().write(texels.view.image.address, &bytes).unwrap();
        bytes
    });
    target.layout.tile(first_level, &source.layout.detile(first_level, &before), &mut expected);

    let address = match kit.generation().family() {
        Family::Gcn => "v[0:3], {} dmask:0xf unorm da".to_owned(),
        Family::Rdna => format!("v[0:{}], {{}} dmask:0xf dim:SQ_RSRC_IMG_{dim}", if samples == 1 { 2 } else { 3 }),
    };
    let (load, store) = (address.replace("{}", "s[8:15]"), address.replace("{}", "s[16:23]"));
    let each = (0..samples)
        .map(|sample| format!("v_mov_b32 v3, {sample}; image_load v[4:7], {load}; image_store v[4:7], {store};"));
    let table = [from, to].map(|picture| picture.words(kit.generation()));
    let size = source.view.extent();
    kit.dispatch(
        &each.collect::<String>(),
        table.as_flattened(),
        [size.width.div_ceil(8), size.height.div_ceil(8), size.depth],
    );
    let found = kit.bytes(target.view.image.address.get(), target.layout.size());
    assert!(found == expected, "{:?}: {from:?} to {to:?}", kit.generation());
    Some(())
}

fn check_copies(make: impl Fn(Generation) -> Kit) {
    for (seed, generation) in (0..).zip([Generation::Gfx7, Generation::Neo, Generation::Ps5, Generation::Gfx10_3]) {
        let (mut kit, mut random) = (make(generation), fastrand::Rng::with_seed(seed));
        std::iter::repeat_with(|| copy_between_layouts(&mut kit, &mut random)).flatten().take(12).for_each(drop);
    }
}

#[test]
fn the_device_finds_every_element_where_the_cpu_does_and_leaves_padding_alone() {
    check_copies(|generation| Kit::on_host(generation, |_| ()));
}

#[test]
fn the_cpu_backend_loads_and_stores_in_every_layout() {
    check_copies(Kit::on_cpu);
}
