{
  global:
    extern "C++" { opjudge::api::Judge::*; };
  local: *;
};
