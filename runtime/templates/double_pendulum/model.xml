<mujoco model="double_pendulum">
  <!-- Geometry, inertia and friction, in SI units. Poise adds the motor and the ends of the rail
       from rig.toml. The cart's zero is the middle of the rail, and the lower link's is upright.
       The upper link's angle is from the lower link, as its encoder measures it. -->
  <option timestep="0.005" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <worldbody>
    <body name="cart">
      <!-- The armature is the rotor's inertia, as the belt feels it. -->
      <joint name="cart" type="slide" axis="1 0 0" armature="0.15" frictionloss="0.6" damping="1"/>
      <geom type="box" size="0.04 0.025 0.015" mass="0.35" rgba="0.2 0.4 0.7 1"/>
      <body name="lower" pos="0 -0.03 0">
        <!-- A positive angle leans towards the cart's positive end. -->
        <joint name="lower" type="hinge" axis="0 1 0" frictionloss="0.0002" damping="0.0002"/>
        <geom type="cylinder" fromto="0 0 0 0 0 0.25" size="0.005" mass="0.06" rgba="0.9 0.5 0.1 1"/>
        <!-- The upper link's encoder. -->
        <geom type="cylinder" fromto="0 -0.01 0.25 0 0.01 0.25" size="0.015" mass="0.05" rgba="0.3 0.3 0.3 1"/>
        <body name="upper" pos="0 -0.02 0.25">
          <joint name="upper" type="hinge" axis="0 1 0" frictionloss="0.0002" damping="0.0002"/>
          <geom type="cylinder" fromto="0 0 0 0 0 0.50" size="0.005" mass="0.08" rgba="0.8 0.2 0.2 1"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
