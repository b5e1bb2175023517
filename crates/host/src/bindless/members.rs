//! The distinct T#s and S#s that tables hold, each with its places in the heap.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use memory::Span;
use operations::image::{Content, ProgramRun, Sampler, Texture};
use rustc_hash::FxHashMap;
use shader_translate::descriptor_map::Entry;
use shader_translate::ir::image::{Class, DescriptorKind, HEAP, HostImage, Texel, ViewKind};
use shader_translate::isa::Dim;
use shader_translate::trace::SlotKind;
use smallvec::SmallVec;

use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::image::{self, HeapView, Images, SpanIndex};
use crate::vk::image::{HeapHandle, HeapPlace, HeapSet, SetEntry};

/// What a program does with the descriptors of a slot, as far as they have other places or cases for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Usage {
    pub kind: SlotKind,
    compares: bool,
    asks_status: bool,
}

impl Usage {
    pub fn of(run: ProgramRun<'_>, slot: u16) -> Self {
        let slot = run.program.trace().slots()[usize::from(slot)];
        Self { kind: slot.kind, compares: slot.compares, asks_status: slot.asks_status }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name {
    /// Descriptors that name no texels are all alike.
    Plain(u8),
    Texture([u32; 8], Usage),
    Sampler(Sampler, Usage),
}

struct Member {
    name: Name,
    texture: Option<Texture>,
    kind: DescriptorKind,
    least_lod: u16,
    /// The views that its places hold.
    views: SmallVec<[HeapView; 1]>,
    samplers: Vec<crate::vk::image::Sampler>,
    places: SmallVec<[HeapPlace; 2]>,
    /// Each table that holds it, with the number of entries that do.
    users: SmallVec<[(u32, u32); 1]>,
}

impl Member {
    /// The bytes of its whole image.
    fn span(&self) -> Span {
        match self.texture.as_ref().map(|texture| &texture.content) {
            Some(Content::Texels(texels)) => texels.view.image.span(0..texels.layout.size()),
            _ => Span::EMPTY,
        }
    }
}

/// A member lives for as long as a table holds it.
#[derive(Default)]
pub(super) struct Members {
    set: Option<HeapSet>,
    all: FxHashMap<u32, Member>,
    numbers: FxHashMap<Name, u32>,
    /// Textures, under the spans of their images.
    index: SpanIndex,
    next_number: u32,
}

impl Members {
    pub fn heap(&self) -> Option<HeapHandle> {
        self.set.as_ref().map(HeapSet::handle)
    }

    /// The member that stands for every descriptor of a `class` that has no texels. A table must then hold it.
    pub fn plain(&mut self, class: Class) -> u32 {
        self.intern(Name::Plain(class as u8), None, DescriptorKind::without_texels(class))
    }

    /// The member for the descriptor `words`. A table must then hold it.
    pub fn find(
        &mut self,
        run: ProgramRun<'_>,
        usage: Usage,
        words: [u32; 8],
        border: impl FnOnce(u32) -> [u32; 4],
    ) -> u32 {
        let unknown = DescriptorKind::without_texels(Class::Null);
        if usage.kind == SlotKind::Sampler {
            let sampler = Sampler::decode([words[0], words[1], words[2], words[3]], border);
            return self.intern(Name::Sampler(sampler, usage), None, unknown);
        }
        if let Some(&known) = self.numbers.get(&Name::Texture(words, usage)) {
            return known;
        }
        let texture = run.decode_texture(words);
        match texture.content {
            Content::Texels(_) => self.intern(Name::Texture(words, usage), Some(texture), unknown),
            _ => self.plain(texture.kind().class()),
        }
    }

    fn intern(&mut self, name: Name, texture: Option<Texture>, kind: DescriptorKind) -> u32 {
        *self.numbers.entry(name).or_insert_with(|| {
            let (views, places, users) = Default::default();
            let member = Member { name, texture, kind, least_lod: 0, views, samplers: Vec::new(), places, users };
            self.next_number = self.next_number.wrapping_add(1);
            self.index.insert(member.span(), self.next_number);
            self.all.insert(self.next_number, member);
            self.next_number
        })
    }

    /// Notes that one more entry of `table` holds `member`, and says whether it is the first.
    pub fn hold(&mut self, member: u32, table: u32) -> bool {
        let users = &mut self.all.get_mut(&member).expect("the member has just been found").users;
        match users.iter_mut().find(|(user, _)| *user == table) {
            Some((_, entries)) => {
                *entries += 1;
                false
            }
            None => {
                users.push((table, 1));
                true
            }
        }
    }

    /// Notes that one entry less does, and says whether that was the last.
    pub fn release(&mut self, number: u32, table: u32) -> bool {
        let member = self.all.get_mut(&number).expect("a member that is held is kept");
        let user = member.users.iter().position(|&(user, _)| user == table).expect("the table holds it");
        member.users[user].1 -= 1;
        if member.users[user].1 > 0 {
            return false;
        }
        member.users.swap_remove(user);
        if member.users.is_empty() {
            self.numbers.remove(&member.name);
            self.index.remove(member.span(), number);
            if let Some(set) = &mut self.set {
                member.places.drain(..).for_each(|place| set.remove(place));
            }
            self.all.remove(&number);
        }
        true
    }

    pub fn span(&self, member: u32) -> Span {
        self.all[&member].span()
    }

    pub fn kind(&self, member: u32) -> DescriptorKind {
        self.all[&member].kind
    }

    /// What a lookup of `member` yields in a table where its kind is `case`.
    pub fn entry(&self, member: u32, case: u16) -> Entry {
        let Member { places, least_lod, .. } = &self.all[&member];
        let [first, second] = [places.first(), places.last()].map(|place| place.map_or(0, |place| place.index));
        Entry::new(case, [first, second], *least_lod)
    }

    pub fn any_within(&self, span: Span) -> bool {
        !self.all.is_empty() && !self.index.near(span).is_empty()
    }

    /// Each texture in `span`, with each table that holds it.
    pub fn users_within(&self, span: Span) -> impl Iterator<Item = (u32, u32)> {
        let users = |member| self.all[&member].users.iter().map(move |&(table, _)| (member, table));
        self.index.near(span).into_iter().flat_map(users)
    }

    /// Loads a member's texels, puts it in the heap, and says whether there was room. Its image then ages with `used`.
    pub fn make_current(
        &mut self,
        (cx, images): (&mut Encoder, &mut Images),
        member: u32,
        used: &Arc<AtomicU64>,
    ) -> Result<bool> {
        let set = match &mut self.set {
            Some(set) => set,
            none => none.insert(HeapSet::new(cx.device())?),
        };
        let member = self.all.get_mut(&member).expect("a member that is held is kept");
        let entries: SmallVec<[SetEntry; 2]> = match (member.name, &member.texture) {
            (Name::Texture(_, usage), Some(texture)) => {
                let (kind, views) = texture_views((cx, images), texture, usage, used)?;
                if (kind, &views) == (member.kind, &member.views) && member.places.len() == views.len() {
                    return Ok(true);
                }
                member.least_lod = texture.texels().map_or(0, |texels| texels.least_lod());
                (member.kind, member.views) = (kind, views);
                member.views.iter().map(|view| SetEntry::Sampled(view.handle)).collect()
            }
            (Name::Sampler(sampler, usage), _) if member.places.is_empty() => {
                let texels: &[Texel] = if usage.compares { &[Texel::Depth] } else { &[Texel::Float, Texel::Uint] };
                let made = texels.iter().map(|&texel| image::sampler_for_any_image(cx.device(), sampler, texel));
                (member.kind, member.samplers) = match made.collect() {
                    Ok(made) => (sampler.heap_kind(), made),
                    Err(operations::Cause::Unsupported(_)) => {
                        (DescriptorKind::without_texels(Class::Unhosted), Vec::new())
                    }
                    Err(cause) => return Err(cause.into()),
                };
                member.samplers.iter().map(|sampler| sampler.entry()).collect()
            }
            _ => return Ok(true),
        };
        member.places.drain(..).for_each(|place| set.remove(place));
        member.places.extend(entries.iter().map_while(|&entry| set.insert(entry)));
        if member.places.len() < entries.len() {
            member.places.drain(..).for_each(|place| set.remove(place));
            member.samplers.clear();
            return Ok(false);
        }
        Ok(true)
    }
}

/// A texture's kind in the heap, and its current views: as layers or a volume, and then as cubes if it is any.
fn texture_views(
    (cx, images): (&mut Encoder, &mut Images),
    texture: &Texture,
    usage: Usage,
    used: &Arc<AtomicU64>,
) -> Result<(DescriptorKind, SmallVec<[HeapView; 1]>)> {
    let mut kind = image::kind_on_host(cx.device(), cx.memory(), texture);
    kind.holes *= u8::from(usage.asks_status);
    let Some(texels) = texture.texels().filter(|_| kind.has_texels()) else { return Ok((kind, SmallVec::new())) };
    image::meet_any_sampler(cx.device(), texels, &mut kind);
    (kind.in_heap, kind.least_lod) = (1, kind.least_lod.min(1));
    let mut view = kind.view(HEAP);
    if usage.compares && kind.comparable != 0 && view.texel == Texel::Float {
        view.texel = Texel::Depth;
    }
    let cubes = (kind.shape() == Dim::Cube).then_some(HostImage { kind: ViewKind::Cubes, ..view });
    let views = [view].into_iter().chain(cubes).map(|view| images.heap_view(cx, texels, view, used));
    Ok((kind, views.collect::<Result<_>>()?))
}
