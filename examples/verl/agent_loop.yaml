- name: shopfloor
  _target_: shopfloor.integrations.verl.ShopAgentLoop
