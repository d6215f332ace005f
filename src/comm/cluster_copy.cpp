// Collectives that only move data, between hosts.

#include "comm/cluster.hpp"

namespace plait::comm {

/// How much of each part moves in a window. All ranks compute the same.
std::size_t Cluster::piece_bytes(std::size_t staged_parts, bool overlaps_host) const {
  if (coding_) return Staging::largest_piece(all_plain_ ? 1 : staged_parts, staged_parts);
  if (all_plain_) return overlaps_host ? mib : Channel::largest_message;
  return Staging::largest_piece(staged_parts, 0);
}

/// Gather, scatter and all-to-all: no two ranks want the same data, so each part goes directly.
void Cluster::move_pairs(const Plan& plan) {
  const std::size_t piece = piece_bytes(2 * static_cast<std::size_t>(plan.size), false);
  const std::size_t count = divide_up(largest_part_, piece);
  for (std::size_t index = 0; index <= count; ++index) {
    if (index < count) {
      Batch& batch = window(index).first;
      window(index).staging.clear();
      for (int distance = 1; distance < plan.size; ++distance) {
        const int rank = (plan.rank + distance) % plan.size;
        if (topology_.is_near(rank)) continue;
        batch.send(rank, batch.flatten(plan.to(rank).chunk(index, piece), plan.aliased));
      }
      const auto move_in_host = [&] {
        if (plan.pattern().rooted() && !topology_.is_near(plan.call.root)) return;
        inner_.reset(
            {.kind = plan.call.kind, .root = topology_.seat_of[plan.call.root], .type = {}},
            topology_.seat(), topology_.seats());
        if (!plan.pattern().rooted()) inner_.call.root = 0;
        const auto add = [&](const std::vector<Region>& all, bool split,
                             std::vector<Region>& near) {
          if (!split && !all.empty()) near.push_back(all[0].chunk(index, piece));
          if (!split || all.empty()) return;
          for (const int rank : topology_.neighbours())
            near.push_back(all[rank].chunk(index, piece));
        };
        add(plan.inputs, plan.pattern().split_input, inner_.inputs);
        add(plan.outputs, plan.pattern().split_output, inner_.outputs);
        inner_.aliased = plan.aliased;
        inner_.seal();
        host_.run(inner_, *watch_);
      };
      // An arriving part may overwrite one that the host has yet to read.
      if (plan.aliased) move_in_host();
      for (int rank = 0; rank < plan.size; ++rank) {
        if (!topology_.is_near(rank)) batch.receive(rank, plan.from(rank).chunk(index, piece));
      }
      batch.start();
      if (!plan.aliased) move_in_host();
    }
    if (index > 0) window(index - 1).first.finish(*watch_);
  }
}

/// Each part goes to one rank of every other host, which spreads it there.
void Cluster::allgather(const Plan& plan) {
  const std::size_t piece = piece_bytes(plan.size + 1, topology_.hosts() < plan.size);
  const std::size_t count = divide_up(largest_part_, piece);
  for (std::size_t index = 0; index <= count; ++index) {
    if (index < count) {
      Batch& batch = window(index).first;
      window(index).staging.clear();
      const Region own = batch.flatten(plan.inputs[0].chunk(index, piece), plan.aliased || coding_);
      const Region packet = coding_ ? batch.encode(own, *coding_) : own;
      if (coding_ && !own.empty()) decode(packet, own);
      for (int distance = 1; distance < topology_.hosts(); ++distance) {
        const int host = (topology_.host() + distance) % topology_.hosts();
        batch.send(topology_.delegate(host, plan.rank), packet);
      }
      for (int rank = 0; rank < plan.size; ++rank) {
        if (rank != plan.rank && topology_.delegate(topology_.host(), rank) == plan.rank) {
          receive(batch, rank, plan.outputs[rank].chunk(index, piece));
        }
      }
      batch.start();
      inner_.reset({.kind = Kind::allgather, .type = {}}, topology_.seat(), topology_.seats());
      inner_.inputs.push_back(own);
      for (const int rank : topology_.neighbours()) {
        inner_.outputs.push_back(plan.outputs[rank].chunk(index, piece));
      }
      inner_.seal();
      host_.run(inner_, *watch_);
    }
    if (index == 0) continue;
    window(index - 1).first.finish(*watch_);
    for (int rank = 0; rank < plan.size; ++rank) {
      if (topology_.is_near(rank)) continue;
      spread(plan.outputs[rank].chunk(index - 1, piece),
             topology_.delegate(topology_.host(), rank));
    }
  }
}

/// Down a binary tree of hosts, a window at a time.
void Cluster::broadcast(const Plan& plan) {
  const int hosts = topology_.hosts();
  const int root = plan.call.root;
  const auto courier = [&](int node) {
    return topology_.delegate((topology_.host_of[root] + node) % hosts, root);
  };
  const int node = (topology_.host() - topology_.host_of[root] + hosts) % hosts;
  const bool carries = courier(node) == plan.rank;
  const Region tensor = plan.rank == root ? plan.inputs[0] : plan.outputs[0];
  const std::size_t piece = piece_bytes(2, hosts > 3 || hosts < plan.size);
  const std::size_t count = divide_up(tensor.bytes(), piece);

  for (std::size_t index = 0; index < count + 2; ++index) {
    if (index < count && carries) {
      Window& next = window(index);
      const Region part = tensor.chunk(index, piece);
      next.staging.clear();
      if (node != 0 && coding_) {
        next.packet_room = next.first.receive_coded(courier((node - 1) / 2), part);
      } else if (node != 0) {
        next.first.receive(courier((node - 1) / 2), part);
      } else if (coding_) {
        const Region flat = next.first.flatten(part);
        next.packet_room = next.first.encode(flat, *coding_);
        decode(next.packet_room, flat);
        flat.copy_to(part);
      }
      next.first.start();
    }
    if (index >= 1 && index <= count) {
      Window& current = window(index - 1);
      Region part = tensor.chunk(index - 1, piece);
      if (carries) {
        current.first.finish(*watch_);
        if (!coding_) part = current.second.flatten(part);
        const Region passed = coding_ ? packet_in(current.packet_room) : part;
        for (const int child : {2 * node + 1, 2 * node + 2}) {
          if (child < hosts) current.second.send(courier(child), passed);
        }
        current.second.start();
      }
      spread(part, courier(node));
    }
    if (index >= 2) window(index - 2).second.finish(*watch_);
  }
}

}  // namespace plait::comm
