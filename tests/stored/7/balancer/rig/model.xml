<mujoco model="balancer">
  <!-- Geometry, inertia and friction, in SI units. Forward is x, and left is y. Poise adds the
       motors, the floor and the wheels' size from rig.toml. The body moves freely, except that it
       cannot tip sideways. Its origin is the middle of the axle, and a pitch of zero is balanced. -->
  <option timestep="0.005" integrator="implicitfast"/>
  <worldbody>
    <body name="body">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <joint name="heading" type="hinge" axis="0 0 1" damping="0.0005"/>
      <joint name="pitch" type="hinge" axis="0 1 0"/>
      <geom type="box" pos="0 0 0.07" size="0.03 0.065 0.08" mass="0.7" rgba="0.9 0.5 0.1 1"/>
      <site name="imu" pos="0 0 0.06"/>
      <!-- The armature is the rotor's inertia, as the wheel feels it through the gears. -->
      <body name="left" pos="0 0.085 0">
        <joint name="left" axis="0 1 0" armature="0.0003" frictionloss="0.012" damping="0.0002"/>
        <geom type="cylinder" zaxis="0 1 0" size="0.03 0.012" mass="0.04" rgba="0.2 0.4 0.7 1"/>
      </body>
      <body name="right" pos="0 -0.085 0">
        <joint name="right" axis="0 1 0" armature="0.0003" frictionloss="0.012" damping="0.0002"/>
        <geom type="cylinder" zaxis="0 1 0" size="0.03 0.012" mass="0.04" rgba="0.2 0.4 0.7 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
