//! The formats in which hosts keep texels that they cannot use as they are.

use smallvec::SmallVec;
use surface::{ComponentSwap, DataFormat, Format, NumberFormat};

/// For X, Y, Z and W, the channel that holds it in the packed format that hosts have for `data`.
pub const fn host_channels(data: DataFormat) -> [u8; 4] {
    match data {
        DataFormat::D5_6_5 | DataFormat::D1_5_5_5 | DataFormat::D4_4_4_4 => [2, 1, 0, 3],
        DataFormat::D5_5_5_1 => [3, 2, 1, 0],

        _ => [0, 1, 2, 3],
    }
}

/// Whether every host can sample a format as it is.
fn is_common(format: Format) -> bool {
    use {DataFormat::*, NumberFormat::*};
    match (format.data, format.number) {
        (D8 | D8_8 | D8_8_8_8 | D16 | D16_16 | D16_16_16_16, Unorm | Snorm | Uint | Sint) => true,
        (D32 | D32_32 | D32_32_32 | D32_32_32_32 | X24_8_32, Uint | Sint) | (D2_10_10_10, Uint) => true,
        (D2_10_10_10 | D5_6_5 | D1_5_5_5 | D5_5_5_1 | D4_4_4_4 | D8_24, Unorm) => true,
        // No wider format gives these a meaning that they lack.
        (_, Float | Srgb) => true,
        (data, _) => data.element().texels == [4, 4],
    }
}

/// A format that has the components of a guest's in other places, or in more bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StandIn {
    /// The guest's format.
    pub guest: Format,
    /// The one that hosts have.
    pub host: Format,
    /// For each component of the guest's format, the one of the host's that holds it.
    places: [u8; 4],
}

/// Some bits of a guest's element, and where its stand-in has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The first bit in the guest's element.
    pub from: u8,
    /// The first bit in the host's.
    pub to: u8,
    /// How many the guest's has. They lie within one dword.
    pub bits: u8,
    /// How many the host's has.
    pub kept_bits: u8,
}

impl StandIn {
    /// The stand-in of a format that few hosts can sample, or none.
    pub fn of(guest: Format) -> Option<Self> {
        use {DataFormat::*, NumberFormat::*};
        let (data, places) = match (guest.data, guest.number) {
            (D10_10_10_2, Unorm | Uint) => (D2_10_10_10, [3, 0, 1, 2]),
            (D11_11_10, Float) => (D10_11_11, [2, 0, 1, 3]),
            (GbGr | BgRg, Unorm | Snorm | Uint | Sint | Srgb) | (D8 | D8_8, Srgb) => (D8_8_8_8, [0, 1, 2, 3]),
            (D1 | D1Reversed, Unorm) => (D8, [0, 1, 2, 3]),
            (data, _) if is_common(guest) || data.component_bits().is_empty() => return None,
            _ => return Some(Self::widened(guest, D32_32_32_32)),
        };
        Some(Self { guest, host: Format { data, ..guest }, places })
    }

    /// The same for drawing to it.
    pub fn of_target(guest: Format) -> Option<Self> {
        let is_narrow = guest.data.component_bits().iter().all(|&bits| bits < 16);
        match Self::of(guest) {
            _ if guest.data == DataFormat::D5_9_9_9 => Some(Self::widened(guest, DataFormat::D32_32_32_32)),
            // A blend clamps only into fractions.
            Some(wide) if wide.converts() && is_narrow => Some(Self::widened(guest, DataFormat::D16_16_16_16)),
            other => other,
        }
    }

    /// In four components of 32 bits, or of 16 if that is asked for and the guest's are fractions.
    fn widened(guest: Format, data: DataFormat) -> Self {
        use {DataFormat::*, NumberFormat::*};
        let host = match guest.number.unbiased() {
            Unorm | Snorm if data == D16_16_16_16 => Format { data, ..guest },
            number @ (Uint | Sint) => Format::new(D32_32_32_32, number),
            _ => Format::new(D32_32_32_32, Float),
        };
        Self { guest, host, places: [0, 1, 2, 3] }
    }

    /// Whether it keeps the values of the guest's components, and not their bits.
    pub fn converts(self) -> bool {
        self.host.number != self.guest.number || self.moves().iter().any(|way| way.bits != way.kept_bits)
    }

    /// One that keeps each output of a pixel program in the host's channel of the same name.
    pub fn in_output_order(guest: Format, swap: ComponentSwap) -> Option<Self> {
        use DataFormat::*;
        let (outputs, mut places) = (swap.outputs(guest.data), [0, 1, 2, 3]);
        let candidates = [D8_8_8_8, D16_16_16_16, D32_32_32_32, D4_4_4_4, D5_6_5, D1_5_5_5, D2_10_10_10, D10_11_11];
        let same_widths = candidates.into_iter().filter(|&data| is_common(Format { data, ..guest })).find_map(|data| {
            for ((place, output), bits) in places.iter_mut().zip(outputs).zip(guest.data.component_bits()) {
                let holder = host_channels(data).iter().position(|channel| channel == output);
                *place = holder.filter(|&holder| data.component_bits().get(holder) == Some(bits))? as u8;
            }
            Some(Self { guest, host: Format { data, ..guest }, places })
        });
        same_widths.or_else(|| {
            let data =
                if guest.data.component_bits().iter().all(|&bits| bits < 16) { D16_16_16_16 } else { D32_32_32_32 };
            places[..outputs.len()].copy_from_slice(outputs);
            (guest.number != NumberFormat::Srgb).then(|| Self { places, ..Self::widened(guest, data) })
        })
    }

    /// For the guest's X, Y, Z and W, the host's channel that holds it.
    pub fn channels(self) -> [u8; 4] {
        self.places.map(|place| host_channels(self.host.data)[usize::from(place)])
    }

    /// How many components a texel of the guest's has.
    pub fn components(self) -> u8 {
        self.moves().len() as u8 / self.guest.element().texels[0]
    }

    /// The size of what stands in for one of the guest's elements.
    pub fn bytes(self) -> u8 {
        self.host.element().bytes * self.guest.element().texels[0]
    }

    /// Where each component of an element goes.
    pub fn moves(self) -> SmallVec<[Move; 8]> {
        let bit = |texel: u8, from| Move { from, to: 8 * texel, bits: 1, kept_bits: 8 };
        let bytes_of_two_texels = match self.guest.data {
            DataFormat::D1 => return (0..8).map(|texel| bit(texel, texel)).collect(),
            DataFormat::D1Reversed => return (0..8).map(|texel| bit(texel, 7 - texel)).collect(),
            DataFormat::GbGr => [0, 1, 2, 0, 3, 2],
            DataFormat::BgRg => [1, 0, 3, 1, 2, 3],
            _ => {
                let start = |data: DataFormat, component: u8| data.component_bits()[..component.into()].iter().sum();
                let components = (0..).zip(self.places).zip(self.guest.data.component_bits());
                return components
                    .map(|((own, place), &bits)| Move {
                        from: start(self.guest.data, own),
                        to: start(self.host.data, place),
                        bits,
                        kept_bits: self.host.data.component_bits()[usize::from(place)],
                    })
                    .collect();
            }
        };
        let places = bytes_of_two_texels.into_iter().zip([0, 1, 2, 4, 5, 6]);
        places.map(|(from, to)| Move { from: 8 * from, to: 8 * to, bits: 8, kept_bits: 8 }).collect()
    }

    /// What stands in for `element`.
    pub fn convert(self, element: u128) -> u128 {
        let values = self.guest.decode(&element.to_le_bytes()).filter(|_| self.converts());
        let component = |(n, Move { from, to, bits, kept_bits }): (usize, Move)| {
            let mask = |bits: u8| (1u128 << bits) - 1;
            let Some(values) = values else { return (element >> from & mask(bits)) << to };
            let kept = match self.host.number {
                NumberFormat::Float => values[n].to_bits().into(),
                NumberFormat::Unorm => (values[n] * mask(kept_bits) as f32).round() as i64,
                NumberFormat::Snorm => (values[n] * mask(kept_bits - 1) as f32).round() as i64,
                _ => values[n] as i64,
            };
            (kept as u128 & mask(kept_bits)) << to
        };
        self.moves().into_iter().enumerate().map(component).sum()
    }
}
