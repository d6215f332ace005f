target_sources(plait_learn PRIVATE
  agent.cpp
  agent_files.cpp
  algorithm.cpp
  bounds.cpp
  config.cpp
  deterministic.cpp
  distributions.cpp
  experience.cpp
  member.cpp
  moments.cpp
  noise.cpp
  off_policy.cpp
  ppo.cpp
  priorities.cpp
  replay.cpp
  rollout.cpp
  sac.cpp)
