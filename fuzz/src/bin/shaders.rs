//! The translator: any words as any stage's program, traced over memory that holds the same words.
#![no_main]

use arbitrary::Unstructured;
use doorbell::inspect::shader_translate::geometry::{Abi, Emits, Exports, Instancing, Lanes, Role};
use doorbell::inspect::shader_translate::ir::image::{Class, DescriptorKind};
use doorbell::inspect::shader_translate::isa::{Dim, disassemble};
use doorbell::inspect::shader_translate::stage::*;
use doorbell::inspect::shader_translate::trace::{Descriptor, SlotKind, TraceArenas, TraceInput, TraceMemory};
use doorbell::inspect::shader_translate::*;

const S_ENDPGM: u32 = 0xbf81_0000;

struct Repeating<'a>(&'a [u32]);

impl TraceMemory for Repeating<'_> {
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        let source = self.0.iter().cycle().skip((address / 4) as usize % self.0.len());
        words.iter_mut().zip(source).for_each(|(word, source)| *word = *source);
        true
    }
}

fn stage(input: &mut Unstructured<'_>) -> arbitrary::Result<Stage> {
    let (user_sgprs, instancing) = (input.int_in_range(0..=16)?, Instancing::ONCE);
    let geometry = |role| {
        Stage::Geometry(Abi {
            role,
            lanes: Lanes::Vertices { step_rates: [1; 2], primitive_id: false },
            user_sgprs,
            waves: 1,
            mesh: None,
        })
    };
    let vertex = |launch| Stage::Vertex(VertexStage { user_sgprs, launch, ..VertexStage::default() });
    let color = ColorExport { format: ExportFormat::Float16, components: [0, 1, 2, 3], ..ColorExport::default() };
    let exports = Exports::used_by(&VertexOutputs::default());
    Ok(match input.int_in_range(0..=9)? {
        0 => vertex(Launch::Legacy { step_rates: [1; 2], primitive_id: false }),
        1 => vertex(Launch::Ngg { passthrough: false, corners: 3 }),
        2 => geometry(Role::Hull { control_points: 3, off_chip: true, group_info: true }),
        3 => geometry(Role::Geometry { item: 4, instancing, emits: Emits { max_vertices: 4, corners: [3; 4] } }),
        4 => geometry(Role::Primitive { item: Some(4), instancing, amplification: None, exports, fast: false }),
        5 | 6 => Stage::Pixel(PixelStage {
            user_sgprs,
            inputs_loaded: input.arbitrary()?,
            inputs_placed: u16::MAX,
            attributes: Attributes([Attribute::Smooth(0); MAX_VARYINGS]),
            colors: [color; 8],
            kills: input.arbitrary()?,
            ..PixelStage::default()
        }),
        _ => {
            Stage::Compute(ComputeStage::new([input.int_in_range(1..=128)?, input.int_in_range(1..=3)?, 1], user_sgprs))
        }
    })
}

fn kind(program: &Program, place: u16, descriptor: &Descriptor) -> DescriptorKind {
    let (slot, choice) = (program.trace().slots()[usize::from(descriptor.slot)], descriptor.words[0] as usize);
    let class = [Class::Float, Class::Uint, Class::Sscaled, Class::Null][choice >> 3 & 3];
    let class = if slot.kind == SlotKind::Sampler { Class::Sampler } else { class };
    let mut kind = DescriptorKind::new(class, Dim::ALL[choice & 7]);
    (kind.slot, kind.same_as) = (descriptor.slot, place - descriptor.entry + descriptor.entry.min(2));
    if slot.written {
        (kind.raw_bits, kind.raw_levels) = ([32, 32 * (choice >> 5 & 1) as u8, 0, 0], 2);
    }
    kind
}

fn translate(mut input: Unstructured<'_>) -> arbitrary::Result<()> {
    let isa = *input.choose(&Isa::ALL)?;
    let wave = if input.arbitrary()? && !isa.is_gcn() { WaveSize::Wave32 } else { WaveSize::Wave64 };
    let usual = Config::new(isa, wave, stage(&mut input)?);
    let config = Config { mode: input.int_in_range(0..=0x3ff)?, lds_bytes: 1024, scratch_bytes: 64, ..usual };
    let subgroup_size = *input.choose(&[4, 8, 32, 64])?;
    let quirks = Quirks::from_bits_truncate(input.arbitrary()?);
    let capabilities = Capabilities {
        min_subgroup_size: subgroup_size,
        max_subgroup_size: subgroup_size,
        quirks,
        ..Capabilities::default()
    };
    let words = [doorbell_fuzz::dwords(input.take_rest()), vec![S_ENDPGM; 5]].concat();

    let _ = disassemble(isa, wave.lanes(), &words, 0).to_string();
    let Ok(program) = Program::new(Code { words: words.clone(), ..Code::default() }, config) else { return Ok(()) };
    let mut arenas = TraceArenas::default();
    let traced = program.trace().run(&TraceInput::new(&words, 1 << 48), &mut Repeating(&words), &mut arenas);
    let kinds =
        (0..).zip(traced.descriptors.of(&arenas.descriptors)).map(|(place, found)| kind(&program, place, found));
    let (kinds, specialisation) = (kinds.collect::<Vec<_>>(), traced.specialisation.of(&arenas.specialisation));
    let options = Options {
        capabilities,
        specialisation,
        images: DescriptorKind::words(&kinds),
        aligned_bindings: 1,
        trial: Trial::default(),
        resolution: Default::default(),
    };
    if let Ok(translation) = program.translate(&options) {
        assert_eq!(Translation::from_bytes(&translation.to_bytes()), Some(translation));
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = translate(Unstructured::new(bytes));
});
