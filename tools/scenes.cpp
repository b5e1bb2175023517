// More frames to time, in other shapes than the recorder's own. Scale multiplies each one's work.
#include <algorithm>

#include "scenes/drawing.h"
using namespace drawing;

namespace {

constexpr uint32_t kFrames = 8, kSide = 256;

Image pattern(Gpu& gpu) {
  return texture(gpu, {.width = 16, .height = 16}, [seed = uint32_t(gpu.random())](uint32_t x, uint32_t y, uint32_t, uint32_t) {
    return hash(seed + x / 8 + y / 8 * 2);
  });
}

// A square of 8 pixels, whose place and colour are `item`.
std::string squares(const std::string& declarations, const std::string& item) {
  return declarations + R"(
    layout(location = 0) out vec2 uv;
    layout(location = 1) flat out vec4 tint;
    void main() {
      uvec2 item = )" + item + R"(;
      uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
      tint = unpackUnorm4x8(item.y);
      gl_Position = vec4((vec2(item.x & 255, item.x >> 8 & 255) + uv * 8) / 128 - 1, 0, 1);
    })";
}

Pipeline square_pipeline(Gpu& gpu, const std::string& vertex, const Set& set) {
  return gpu.graphics({.vertex = vertex,
                       .fragment = R"(
                         layout(binding = 1) uniform sampler2D skin;
                         layout(location = 0) in vec2 uv;
                         layout(location = 1) flat in vec4 tint;
                         layout(location = 0) out vec4 pixel;
                         void main() { pixel = mix(tint, texture(skin, uv), 0.5); })",
                       .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP},
                      set);
}

// Runs the frames, each as one pass into a target that is checked at the end.
template <class Draw> void in_one_pass(Gpu& gpu, Draw draw) {
  Image target = color_target(gpu, kSide, kSide);
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    commands.begin_pass({{&target, clear_color(0, 0, 0)}});
    draw(commands, frame);
    commands.end_pass();
    gpu.run(commands);
    gpu.frame();
  }
  gpu.check("picture", target, 3, 64);
}

}  // namespace

SCENE(bench_instances, "100 draws a frame of 200 instances each, from a table that the CPU rewrites") {
  const uint32_t count = 200 * gpu.scale;
  const Buffer items = gpu.buffer(100 * count * 8);
  const Set set = gpu.set({storage(items), sampled(pattern(gpu), gpu.sampler(VK_FILTER_NEAREST))});
  const Pipeline pipeline = square_pipeline(gpu, squares("layout(binding = 0) readonly buffer Items { uvec2 items[]; };", "items[gl_InstanceIndex]"), set);
  std::vector<uint32_t> words = gpu.random_words(items.size / 4);
  in_one_pass(gpu, [&](Commands& commands, uint32_t frame) {
    words[frame] = frame;
    std::rotate(words.begin(), words.begin() + 2, words.end());
    gpu.write(items, 0, words.data(), items.size);
    commands.bind(pipeline, set);
    for (uint32_t draw = 0; draw < 100; draw++) vkCmdDraw(commands, 4, count, 0, draw * count);
  });
}

SCENE(bench_churn, "1,000 draws a frame, each with a descriptor set, constants and a pointer that no other frame has") {
  const uint32_t count = 1000 * gpu.scale;
  const Buffer ring = gpu.buffer(size_t(kFrames) * count * 256);
  const VkSampler sampler = gpu.sampler(VK_FILTER_NEAREST);
  std::vector<Image> skins;
  for (int i = 0; i < 61; i++) skins.push_back(pattern(gpu));
  std::vector<Set> sets;
  for (uint32_t n = 0; n < kFrames * count; n++) sets.push_back(gpu.set({uniform(ring, n * 256, 16), sampled(skins[gpu.random() % skins.size()], sampler)}));
  const Pipeline pipeline = square_pipeline(gpu, squares("layout(binding = 0) uniform Item { uvec2 own; };", "own"), sets[0]);
  std::vector<uint32_t> words(ring.size / 4);
  for (size_t at = 0; at < words.size(); at += 64) words[at] = gpu.random(), words[at + 1] = gpu.random();
  in_one_pass(gpu, [&](Commands& commands, uint32_t frame) {
    gpu.write(ring, size_t(frame) * count * 256, &words[size_t(frame) * count * 64], count * 256);
    commands.bind(pipeline, sets[0]);
    for (uint32_t n = frame * count; n < (frame + 1) * count; n++) {
      vkCmdBindDescriptorSets(commands, pipeline.point, pipeline.layout, 0, 1, &sets[n].handle, 0, nullptr);
      vkCmdDraw(commands, 4, 1, 0, 0);
    }
  });
}

SCENE(bench_passes, "100 small passes a frame, each sampling the target of the one before") {
  Image images[] = {color_target(gpu, 64, 64), color_target(gpu, 64, 64)};
  const VkSampler sampler = gpu.sampler(VK_FILTER_NEAREST);
  const std::string shift = "layout(binding = 0) uniform sampler2D last; void main() { pixel = texture(last, uv + vec2(3, 5) / 64).gbra; }";
  const Effect start(gpu, "layout(binding = 0) uniform sampler2D skin; void main() { pixel = texture(skin, uv); }", {sampled(pattern(gpu), sampler)});
  const Effect steps[] = {{gpu, shift, {sampled(images[0], sampler)}}, {gpu, shift, {sampled(images[1], sampler)}}};
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    if (frame == 0) start.apply(commands, images[0]);
    for (uint32_t pass = 0; pass < 100 * gpu.scale; pass++) steps[pass % 2].apply(commands, images[1 - pass % 2]);
    gpu.run(commands);
    gpu.frame();
  }
  gpu.check("picture", images[0], 1);
}

SCENE(bench_pixels, "one draw a frame whose pixel shader loops over waves and texture taps") {
  Image target = color_target(gpu, 1024, 512), small = color_target(gpu, 128, 64);
  const VkSampler sampler = gpu.sampler(VK_FILTER_LINEAR);
  const Effect waves(gpu, R"(
    layout(binding = 0) uniform sampler2D skin;
    layout(push_constant) uniform Work { uint steps; };
    void main() {
      vec4 sum = vec4(0);
      for (uint i = 0; i < steps; i++) {
        vec2 p = uv + 0.1 * sin(uv.yx * 7 + float(i % 16));
        sum += textureLod(skin, p, 0) * (0.6 + 0.4 * cos(length(p) * 9));
      }
      pixel = sum / steps;
    })", {sampled(pattern(gpu), sampler)});
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    waves.apply(commands, target, 32 * gpu.scale);
    gpu.run(commands);
    gpu.frame();
  }
  Commands commands = gpu.begin();
  Effect(gpu, "layout(binding = 0) uniform sampler2D whole; void main() { pixel = texture(whole, uv); }", {sampled(target, sampler)}).apply(commands, small);
  gpu.run(commands);
  gpu.check("picture", small, 4);
}

namespace {

// Balls in one pair of buffers, lit and tested for depth. Their place, size and colour are `item`.
struct Balls {
  Buffer vertices, indices;
  uint32_t count;

  Balls(Gpu& gpu, uint32_t rings) {
    std::vector<std::array<float, 3>> points;
    std::vector<uint16_t> corners;
    for (uint32_t y = 0; y <= rings; y++)
      for (uint32_t x = 0; x <= rings; x++) {
        const float around = 6.2831853f * x / rings, down = 3.1415927f * y / rings;
        points.push_back({std::sin(down) * std::cos(around), std::cos(down), std::sin(down) * std::sin(around)});
        if (x < rings && y < rings)
          for (uint32_t step : {0u, 1u, rings + 1, 1u, rings + 2, rings + 1}) corners.push_back(y * (rings + 1) + x + step);
      }
    vertices = gpu.local_buffer(points), indices = gpu.local_buffer(corners), count = corners.size();
  }

  Pipeline pipeline(Gpu& gpu, const std::string& declarations, const std::string& item, const Set& set) const {
    return gpu.graphics(describe(declarations, item), set);
  }

  GraphicsDesc describe(const std::string& declarations, const std::string& item) const {
    GraphicsDesc desc{.vertex = declarations + R"(
                        layout(location = 0) in vec3 point;
                        layout(location = 0) out vec3 normal;
                        layout(location = 1) flat out vec4 tint;
                        void main() {
                          uvec2 item = )" + item + R"(;
                          vec4 place = unpackUnorm4x8(item.x);
                          normal = point, tint = unpackUnorm4x8(item.y);
                          gl_Position = vec4(place.xy * 2.2 - 1.1 + point.xy * (0.02 + place.w / 32), 0.1 + 0.8 * place.z + point.z / 64, 1);
                        })",
                      .fragment = R"(
                        layout(binding = 1) uniform sampler2D skin;
                        layout(location = 0) in vec3 normal;
                        layout(location = 1) flat in vec4 tint;
                        layout(location = 0) out vec4 pixel;
                        void main() { pixel = mix(tint, texture(skin, normal.xy), 0.25) * (0.6 + 0.4 * normal.y); })",
                      .streams = {{0, 12}},
                      .attributes = {{0, 0, VK_FORMAT_R32G32B32_SFLOAT, 0}},
                      .depth_format = kD32};
    desc.raster.cullMode = VK_CULL_MODE_BACK_BIT;
    return desc;
  }

  template <class Draw> void run(Gpu& gpu, Draw draw) const {
    Image target = color_target(gpu, kSide, kSide), depth = depth_target(gpu, kSide, kSide);
    for (uint32_t frame = 0; frame < kFrames; frame++) {
      Commands commands = gpu.begin();
      commands.begin_pass({{&target, clear_color(0, 0, 0)}}, {&depth, kFar});
      bind_vertices(commands, vertices);
      vkCmdBindIndexBuffer(commands, indices.handle, 0, VK_INDEX_TYPE_UINT16);
      draw(commands, frame);
      commands.end_pass();
      gpu.run(commands);
      gpu.frame();
    }
    gpu.check("picture", target, 4, 4000);
  }
};

// A draw for each of `draws` balls, with constants at an offset that no other frame has.
void at_offsets(Gpu& gpu, const Balls& balls, uint32_t draws) {
  const Buffer ring = gpu.buffer(size_t(kFrames) * draws * 256);
  Binding constants = uniform(ring, 0, 16);
  constants.type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
  const Set set = gpu.set({constants, sampled(pattern(gpu), gpu.sampler(VK_FILTER_LINEAR))});
  const Pipeline pipeline = balls.pipeline(gpu, "layout(binding = 0) uniform Item { uvec2 own; };", "own", set);
  std::vector<uint32_t> words(ring.size / 4);
  for (size_t at = 0; at < words.size(); at += 64) words[at] = gpu.random(), words[at + 1] = gpu.random();
  balls.run(gpu, [&](Commands& commands, uint32_t frame) {
    gpu.write(ring, size_t(frame) * draws * 256, &words[size_t(frame) * draws * 64], draws * 256);
    vkCmdBindPipeline(commands, pipeline.point, pipeline.handle);
    for (uint32_t offset = frame * draws * 256; offset < (frame + 1) * draws * 256; offset += 256) {
      vkCmdBindDescriptorSets(commands, pipeline.point, pipeline.layout, 0, 1, &set.handle, 1, &offset);
      vkCmdDrawIndexed(commands, balls.count, 1, 0, 0, 0);
    }
  });
}

}  // namespace

SCENE(bench_offsets, "2,000 draws a frame of 32 triangles, each with constants at a new offset") {
  at_offsets(gpu, Balls(gpu, 4), 2000 * gpu.scale);
}

SCENE(bench_meshes, "500 such draws of 288 triangles, enough for a driver to cull them in its shader") {
  at_offsets(gpu, Balls(gpu, 12), 500 * gpu.scale);
}

SCENE(bench_crowds, "20 draws a frame of 100 instances of 288 triangles") {
  const uint32_t count = 100 * gpu.scale;
  const Balls balls(gpu, 12);
  const Buffer items = gpu.buffer(gpu.random_words(20 * count * 2));
  const Set set = gpu.set({storage(items), sampled(pattern(gpu), gpu.sampler(VK_FILTER_LINEAR))});
  const Pipeline pipeline = balls.pipeline(gpu, "layout(binding = 0) readonly buffer Items { uvec2 items[]; };", "items[gl_InstanceIndex]", set);
  balls.run(gpu, [&](Commands& commands, uint32_t) {
    commands.bind(pipeline, set);
    for (uint32_t draw = 0; draw < 20; draw++) vkCmdDrawIndexed(commands, balls.count, count, 0, 0, draw * count);
  });
}

SCENE(bench_queries, "5,000 draws a frame, each inside an occlusion query of its own") {
  const uint32_t count = 5000 * gpu.scale;
  Image target = color_target(gpu), depth = depth_target(gpu);
  const VkQueryPool pool = occlusion_queries(gpu, count);
  const Buffer counts = gpu.buffer(count * 4);
  const Set set = gpu.set({});
  const Pipeline pipeline = gpu.graphics({.vertex = kBox, .fragment = kFlat, .depth_format = kD32}, set);
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    vkCmdResetQueryPool(commands, pool, 0, count);
    commands.begin_pass({{&target, kBackdrop}}, {&depth, kFar});
    commands.bind(pipeline, set);
    for (uint32_t query = 0; query < count; query++) {
      const float x = random_whole(gpu, 0, 120), y = random_whole(gpu, 0, 120);
      vkCmdBeginQuery(commands, pool, query, VK_QUERY_CONTROL_PRECISE_BIT);
      draw(commands, {x, y, x + 8, y + 8, random_color(gpu), random_whole(gpu, 1, 255) / 256});
      vkCmdEndQuery(commands, pool, query);
    }
    commands.end_pass();
    vkCmdCopyQueryPoolResults(commands, pool, 0, count, counts.handle, 0, 4, VK_QUERY_RESULT_WAIT_BIT);
    gpu.run(commands);
    gpu.frame();
  }
  gpu.check("counts", counts);
}

SCENE(bench_async, "a shadow pass of 2,000 instanced meshes, while a compute queue runs a long kernel") {
  const Balls balls(gpu, 4);
  const Buffer items = gpu.buffer(gpu.random_words(2 * 2000 * gpu.scale)), sums = gpu.local_buffer(std::vector<uint32_t>(1 << 16));
  const Set set = gpu.set({storage(items), sampled(pattern(gpu), gpu.sampler(VK_FILTER_LINEAR))}), kernel_set = gpu.set({storage(sums)});
  const Pipeline pipeline = balls.pipeline(gpu, "layout(binding = 0) readonly buffer Items { uvec2 items[]; };", "items[gl_InstanceIndex]", set);
  const Pipeline kernel = gpu.compute(R"(
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Sums { uint sums[]; };
    layout(push_constant) uniform Rounds { uint rounds; };
    void main() {
      uint sum = sums[gl_GlobalInvocationID.x] + gl_GlobalInvocationID.x;
      for (uint i = 0; i < rounds; i++) sum = (sum ^ sum >> 13) * 2654435761u + i;
      sums[gl_GlobalInvocationID.x] = sum;
    })", kernel_set);
  std::optional<Submission> running;
  balls.run(gpu, [&](Commands& commands, uint32_t) {
    if (running) gpu.wait(*running);
    Commands compute = gpu.begin(Queue::Compute);
    compute.bind(kernel, kernel_set);
    compute.push(1000 * gpu.scale);
    vkCmdDispatch(compute, 1 << 10, 1, 1);
    running = gpu.submit(compute);
    commands.bind(pipeline, set);
    vkCmdDrawIndexed(commands, balls.count, 2000 * gpu.scale, 0, 0, 0);
  });
  gpu.wait(*running);
}

SCENE(bench_forward, "forward shading with 4 samples: 600 meshes, and 64 lights at each pixel; scale multiplies the pixels") {
  constexpr auto kFour = VK_SAMPLE_COUNT_4_BIT;
  const uint32_t side = 64 * uint32_t(4 * std::sqrt(gpu.scale)), meshes = 600;
  const Balls balls(gpu, 8);
  Image samples = gpu.image({.width = side, .height = side, .usage = kColorUse, .samples = kFour});
  Image depth = gpu.image({.format = kD32, .width = side, .height = side, .usage = kDepthUse, .samples = kFour});
  Image resolved = color_target(gpu, side, side);
  const Set set = gpu.set({storage(gpu.local_buffer(gpu.random_words(2 * meshes))), sampled(pattern(gpu), gpu.sampler(VK_FILTER_LINEAR)),
                           uniform(gpu.local_buffer(gpu.random_floats(64 * 8)))});
  GraphicsDesc desc = balls.describe("layout(binding = 0) readonly buffer Items { uvec2 items[]; };", "items[gl_InstanceIndex]");
  desc.fragment = R"(
    struct Light { vec4 place, color; };
    layout(binding = 1) uniform sampler2D skin;
    layout(binding = 2) uniform Lights { Light lights[64]; };
    layout(push_constant) uniform View { float side; uint count; };
    layout(location = 0) in vec3 normal;
    layout(location = 1) flat in vec4 tint;
    layout(location = 0) out vec4 pixel;
    void main() {
      vec3 here = vec3(gl_FragCoord.xy / side, gl_FragCoord.z), n = normalize(normal), lit = vec3(0);
      vec3 albedo = mix(tint, texture(skin, normal.xy), 0.25).rgb;
      for (uint i = 0; i < count; i++) {
        vec3 to = lights[i].place.xyz - here, l = normalize(to), h = normalize(l - vec3(0, 0, 1));
        float falloff = 1 / (1 + 40 * dot(to, to)), shine = pow(max(dot(n, h), 0.001), 8 + 24 * lights[i].place.w);
        lit += (albedo * max(dot(n, l), 0) + shine) * lights[i].color.rgb * falloff;
      }
      pixel = vec4(lit / (1 + lit), 1);
    })";
  desc.multisample.rasterizationSamples = kFour;
  const Pipeline pipeline = gpu.graphics(desc, set);
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    commands.begin_pass({{&samples, clear_color(0, 0, 0), &resolved}}, {&depth, kFar});
    bind_vertices(commands, balls.vertices);
    vkCmdBindIndexBuffer(commands, balls.indices.handle, 0, VK_INDEX_TYPE_UINT16);
    commands.bind(pipeline, set);
    commands.push(std::pair{float(side), 64u});
    for (uint32_t mesh = 0; mesh < meshes; mesh++) vkCmdDrawIndexed(commands, balls.count, 1, 0, 0, mesh);
    commands.end_pass();
    gpu.run(commands);
    gpu.frame();
  }
  gpu.check("picture", resolved, 4, side * side / 8);
}
