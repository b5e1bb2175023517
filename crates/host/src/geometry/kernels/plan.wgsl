// Cuts a step's items into groups, and the groups into rounds that fit the scratch buffer.

struct Parameters {
    // The number of items, or what the device's count is multiplied by.
    items: u32,
    counted_on_device: u32,
    items_per_group: u32,
    groups_per_round: u32,
    runs_per_group: u32,
    rounds: u32,
}

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage, read_write> slots: array<Slot>;
@group(0) @binding(1) var<storage> count: u32;

@compute @workgroup_size(LANES)
fn plan(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= parameters.rounds {
        return;
    }
    let items = parameters.items * select(1, count, parameters.counted_on_device != 0);
    let all = divide_up(items, parameters.items_per_group);
    let groups = min(all - min(all, id.x * parameters.groups_per_round), parameters.groups_per_round);
    slots[id.x].round = round_of(groups, parameters.runs_per_group);
}
