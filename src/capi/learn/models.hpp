#pragma once

#include "capi/learn/named.hpp"
#include "plait/learn/model.hpp"

namespace plait::capi {

extern constinit Named<learn::Model> models;

}  // namespace plait::capi
