//! The formats in which hosts keep texels that they cannot use as they are.

use smallvec::SmallVec;
use surface::{ComponentSwap, DataFormat, Format, NumberFormat};

/// For X, Y, Z and W, the channel that holds it in the packed format that hosts have for `data`.
pub const fn host_channels(data: DataFormat) -> [u8; 4] {
    match data {
        DataFormat::D5_6_5 | DataFormat::D1_5_5_5 | DataFormat::D4_4_4_4 => [2, 1, 0, 3],
        DataFormat::D5_5_5_1 => [3, 2, 1, 0],
        DataFormat::D4_4 => [1, 0, 2, 3],
        _ => [0, 1, 2, 3],
    }
}

/// A format that has the components of a guest's in other places, or as floats.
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
    /// How many there are. They lie within one dword of each.
    pub bits: u8,
}

impl StandIn {
    /// The stand-in of a format that few hosts can sample, or none.
    pub fn of(guest: Format) -> Option<Self> {
        use {DataFormat::*, NumberFormat::*};
        let (data, places) = match (guest.data, guest.number) {
            (data, Uscaled | Sscaled) if !data.component_bits().is_empty() => return Some(Self::as_floats(guest)),
            (D10_10_10_2, _) => (D2_10_10_10, [3, 0, 1, 2]),
            (D11_11_10, _) => (D10_11_11, [2, 0, 1, 3]),
            (GbGr | BgRg, _) | (D8 | D8_8, Srgb) => (D8_8_8_8, [0, 1, 2, 3]),
            _ => return None,
        };
        Some(Self { guest, host: Format { data, ..guest }, places })
    }

    /// The same for drawing to it.
    pub fn of_target(guest: Format) -> Option<Self> {
        if guest.data == DataFormat::D5_9_9_9 { Some(Self::as_floats(guest)) } else { Self::of(guest) }
    }

    fn as_floats(guest: Format) -> Self {
        Self { guest, host: Format::new(DataFormat::D32_32_32_32, NumberFormat::Float), places: [0, 1, 2, 3] }
    }

    /// Whether it keeps the values of the guest's components as floats, and not their bits.
    pub fn converts(self) -> bool {
        self.host.number != self.guest.number || self.guest.data == DataFormat::D5_9_9_9
    }

    /// One that keeps each output of a pixel program in the host's channel of the same name.
    pub fn in_output_order(guest: Format, swap: ComponentSwap) -> Option<Self> {
        use DataFormat::*;
        let (outputs, mut places) = (swap.outputs(guest.data), [0, 1, 2, 3]);
        if let Some(floats) = Self::of_target(guest).filter(|stand_in| stand_in.converts()) {
            places[..outputs.len()].copy_from_slice(outputs);
            return Some(Self { places, ..floats });
        }
        let candidates = [D8_8_8_8, D16_16_16_16, D32_32_32_32, D4_4_4_4, D5_6_5, D1_5_5_5, D2_10_10_10, D10_11_11];
        candidates.into_iter().find_map(|data| {
            for ((place, output), bits) in places.iter_mut().zip(outputs).zip(guest.data.component_bits()) {
                let holder = host_channels(data).iter().position(|channel| channel == output);
                *place = holder.filter(|&holder| data.component_bits().get(holder) == Some(bits))? as u8;
            }
            Some(Self { guest, host: Format { data, ..guest }, places })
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
    pub fn moves(self) -> SmallVec<[Move; 6]> {
        let bytes_of_two_texels = match self.guest.data {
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
                    })
                    .collect();
            }
        };
        let places = bytes_of_two_texels.into_iter().zip([0, 1, 2, 4, 5, 6]);
        places.map(|(from, to)| Move { from: 8 * from, to: 8 * to, bits: 8 }).collect()
    }

    /// What stands in for `element`.
    pub fn convert(self, element: u128) -> u128 {
        let values = self.guest.decode(&element.to_le_bytes()).filter(|_| self.converts());
        let component = |(n, Move { from, to, bits }): (usize, Move)| {
            values.map_or(element >> from & ((1 << bits) - 1), |values| values[n].to_bits().into()) << to
        };
        self.moves().into_iter().enumerate().map(component).sum()
    }
}
